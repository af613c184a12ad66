use std::net::SocketAddr;
use std::path::Path;
use std::pin::Pin;
use std::process::Stdio;
use std::time::Duration;

use eventsource_stream::Eventsource;
use futures_util::{Stream, StreamExt};
use reqwest::{Method, RequestBuilder};
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::{Child, ChildStdout, Command};
use umbilical::server::{Server, ServerBuilder};
use umbilical::{Hub, StateFolder};

pub const TOKEN: &str = "test-token";
pub const LIVE: &str = "since=9007199254740991";
pub const WINDOW: &str = r#"{"umbilical": {"log": {"enabled": true}}}"#;

/// Only a hang takes this long.
pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), future).await.expect("it hangs")
}

pub async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    soon(async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await
}

/// Lines of `custom.n` events whose payloads count through `range`, each with `padding` bytes more.
pub fn numbered(range: std::ops::Range<u64>, padding: usize) -> String {
    let pad = "x".repeat(padding);
    let line = |n| {
        format!("{{\"event_type\":\"custom.n\",\"payload\":{{\"n\":{n},\"pad\":\"{pad}\"}}}}\n")
    };
    range.map(line).collect()
}

#[derive(Clone)]
pub struct Api {
    pub address: SocketAddr,
    pub prefix: &'static str,
    pub token: String,
    http: reqwest::Client,
}

impl Api {
    pub fn at(address: SocketAddr, token: &str) -> Self {
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds anywhere")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        Self { address, prefix: "", token: token.into(), http }
    }

    pub async fn new() -> (Self, Server) {
        Self::serving(Server::builder(Hub::new())).await
    }

    pub async fn serving(builder: ServerBuilder) -> (Self, Server) {
        let server = builder.token(TOKEN).build().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (api, serving) = (Self::at(listener.local_addr().unwrap(), TOKEN), server.clone());
        tokio::spawn(async move { serving.serve(listener, std::future::pending()).await });
        (api, server)
    }

    pub fn url(&self) -> String {
        format!("http://{}{}", self.address, self.prefix)
    }

    pub fn anonymous(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, self.url() + path)
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.anonymous(method, path).bearer_auth(&self.token)
    }

    pub async fn get(&self, path: &str) -> (u16, Value) {
        send(self.request(Method::GET, path)).await
    }

    pub async fn put(&self, id: &str, config: &str) -> (u16, Value) {
        send(self.request(Method::PUT, &format!("/agents/{id}")).body(config.to_owned())).await
    }

    pub async fn load(&self, id: &str, config: &str) {
        let (status, answer) = self.put(id, config).await;
        assert_eq!(status, 200, "{answer}");
    }

    pub async fn post(&self, id: &str, body: impl Into<reqwest::Body>) -> (u16, Value) {
        send(self.request(Method::POST, &format!("/agents/{id}/umbilical/events")).body(body)).await
    }

    /// Gives `last_seq`.
    pub async fn publish(&self, id: &str, body: impl Into<reqwest::Body>) -> u64 {
        let (status, answer) = self.post(id, body).await;
        assert_eq!((status, &answer["rejected"]), (200, &Value::Array(vec![])), "{answer}");
        answer["last_seq"].as_u64().unwrap()
    }

    pub async fn events(&self, query: &str) -> Reader {
        Reader::open(self.request(Method::GET, &format!("/events?{query}"))).await
    }

    pub async fn resume(&self, query: &str, last_event_id: u64) -> Reader {
        let request = self.request(Method::GET, &format!("/events?{query}"));
        Reader::open(request.header("last-event-id", last_event_id)).await
    }

    /// Sends a request's head, with the token.
    pub async fn raw(&self, request_line: &str, headers: &str) -> TcpStream {
        let mut socket = TcpStream::connect(self.address).await.unwrap();
        let (host, token) = (self.address, &self.token);
        let head = format!(
            "{request_line} HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer {token}\r\n{headers}\r\n"
        );
        socket.write_all(head.as_bytes()).await.unwrap();
        socket
    }
}

pub async fn send(request: RequestBuilder) -> (u16, Value) {
    let response = soon(request.send()).await.unwrap();
    let (status, text) = (response.status().as_u16(), response.text().await.unwrap());
    (status, serde_json::from_str(&text).unwrap_or(Value::String(text)))
}

pub async fn read_until(socket: &mut TcpStream, wanted: &str) -> String {
    let mut bytes = Vec::new();
    loop {
        let count = soon(socket.read_buf(&mut bytes)).await.unwrap();
        let text = String::from_utf8_lossy(&bytes);
        if text.contains(wanted) {
            return text.into();
        }
        assert!(count > 0, "it ended without {wanted:?}: {text}");
    }
}

pub type Frame = eventsource_stream::Event;

/// A stream, read by a client library that shares no code with the daemon or with `tail`.
pub struct Reader {
    pub hello: Value,
    frames: Pin<Box<dyn Stream<Item = Frame> + Send>>,
}

impl Reader {
    pub async fn open(request: RequestBuilder) -> Self {
        let response = soon(request.send()).await.unwrap().error_for_status().unwrap();
        let frames = response.bytes_stream().eventsource().map(Result::unwrap);
        let mut reader = Self { hello: Value::Null, frames: Box::pin(frames) };
        reader.hello = reader.expect("stream.hello").await;
        reader
    }

    pub async fn frame(&mut self) -> Option<Frame> {
        soon(self.frames.next()).await
    }

    /// The data of the next frame, which must have this name.
    pub async fn expect(&mut self, name: &str) -> Value {
        let frame = self.frame().await.expect("the stream ended");
        assert_eq!(frame.event, name, "{}", frame.data);
        serde_json::from_str(&frame.data).unwrap()
    }

    /// The data of the next frame that has this name.
    pub async fn skip_to(&mut self, name: &str) -> Value {
        loop {
            let frame = self.frame().await.expect("the stream ended");
            if frame.event == name {
                return serde_json::from_str(&frame.data).unwrap();
            }
        }
    }
}

/// A user's machine: its own home and default state folder.
pub struct Machine(TempDir);

pub struct Process {
    pub child: Child,
    pub lines: Lines<BufReader<ChildStdout>>,
}

impl Machine {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, file: &str, text: &str) {
        let file = self.path().join(file);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, text).unwrap();
    }

    pub fn program(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.path()).kill_on_drop(true);
        command.env("UMBILICAL_STATE", self.path().join("state")).env_remove("UMBILICAL_TOKEN");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.program(env!("CARGO_BIN_EXE_umbilical"), arguments)
    }

    pub async fn run(&self, arguments: &[&str]) -> (i32, String, String) {
        finish(&mut self.command(arguments)).await
    }

    pub async fn serve(&self, arguments: &[&str]) -> (Api, Process) {
        let mut command = self.command(&["serve", "--listen", "127.0.0.1:0"]);
        let mut daemon = Process::start(command.args(arguments));
        let address = daemon.address().await;
        let named = arguments.iter().skip_while(|word| **word != "--state").nth(1);
        let token = StateFolder::token_in(self.path().join(named.unwrap_or(&"state")));
        (Api::at(address, &token.unwrap().unwrap()), daemon)
    }
}

pub async fn finish(command: &mut Command) -> (i32, String, String) {
    let output = soon(command.output()).await.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    pub async fn line(&mut self) -> String {
        match soon(self.lines.next_line()).await.unwrap() {
            Some(line) => line,
            None => panic!("it ended: {}", self.stderr().await),
        }
    }

    pub async fn address(&mut self) -> SocketAddr {
        self.line().await.strip_prefix("listening on http://").unwrap().parse().unwrap()
    }

    pub async fn kill(&mut self) {
        self.child.kill().await.unwrap();
    }

    pub async fn terminate(&mut self) -> Option<i32> {
        terminate(&mut self.child).await
    }

    /// All of it, once the process has ended.
    pub async fn stderr(&mut self) -> String {
        let mut text = String::new();
        soon(self.child.stderr.take().unwrap().read_to_string(&mut text)).await.unwrap();
        text
    }
}

/// Sends SIGTERM, and gives the exit status.
pub async fn terminate(child: &mut Child) -> Option<i32> {
    let script = format!("kill -TERM {}", child.id().unwrap());
    assert!(Command::new("sh").args(["-c", &script]).status().await.unwrap().success());
    soon(child.wait()).await.unwrap().code()
}
