//! Servers on loopback, and a blocking client that does as little as it can while the clock runs.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use umbilical::Hub;
use umbilical::server::Server;

use crate::workload::Event;

/// The agent that is posted to.
pub const AGENT: &str = "coder";
const TOKEN: &str = "benchmark";
const READ_BYTES: usize = 256 << 10;
const PATIENCE: Duration = Duration::from_secs(20);
/// A stream is read up to this event.
pub const LAST: Event = Event {
    event_type: "custom.last",
    source: "system:host",
    turn_id: None,
    payload: r#"{"is_the_last_of_the_round":true}"#,
};

/// A server on a runtime of its own, with tokio's defaults. Dropping it stops the server.
pub struct Serving {
    pub address: SocketAddr,
    _runtime: Runtime,
}

impl Serving {
    pub fn start<F>(serve: impl FnOnce(TcpListener) -> F) -> Result<Self>
    where
        F: IntoFuture<IntoFuture: Send + 'static, Output: Send + 'static>,
    {
        let runtime = Runtime::new()?;
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
        let address = listener.local_addr()?;
        runtime.spawn(serve(listener).into_future());
        Ok(Self { address, _runtime: runtime })
    }

    pub fn daemon(hub: Arc<Hub>) -> Result<Self> {
        let server = Server::builder(hub).token(TOKEN).build()?;
        Self::start(async move |listener| server.serve(listener, std::future::pending()).await)
    }

    pub fn connect(&self) -> Result<Connection> {
        let socket = TcpStream::connect(self.address)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        Ok(Connection(BufReader::new(socket)))
    }

    /// With HTTP/1.0 the reply is not chunked, which spares a server with many small writes the most.
    pub fn open_stream(&self) -> Result<Connection> {
        let mut stream = self.connect()?;
        stream.ask(&request("GET /events?since=9007199254740991 HTTP/1.0", &[]))?;
        Ok(stream)
    }
}

pub fn request(line: &str, body: &[u8]) -> Vec<u8> {
    let head = format!(
        "{line}\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    [head.as_bytes(), body].concat()
}

/// The events as an event file.
pub fn lines(events: &[Event]) -> String {
    let line = |Event { event_type, source, turn_id, payload }: &Event| {
        let fields =
            json!({"event_type": event_type, "source": source, "turn_id": turn_id}).to_string();
        format!("{},\"payload\":{payload}}}\n", &fields[..fields.len() - 1])
    };
    events.iter().map(line).collect()
}

pub fn post(events: &[Event]) -> Vec<u8> {
    request(&format!("POST /agents/{AGENT}/umbilical/events HTTP/1.1"), lines(events).as_bytes())
}

pub struct Connection(BufReader<TcpStream>);

impl Connection {
    /// Gives the body of the answer, which must be a 200.
    pub fn ask(&mut self, request: &[u8]) -> Result<Vec<u8>> {
        self.0.get_mut().write_all(request)?;
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            ensure!(self.0.read_line(&mut head)? > 0, "the server closed the connection");
        }
        ensure!(head.split(' ').nth(1) == Some("200"), "the server answered {head}");
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.unwrap_or("0").parse()?];
        self.0.read_exact(&mut body)?;
        Ok(body)
    }

    /// Reads a stream up to [`LAST`], and gives its length. `kept` then starts with those bytes.
    pub fn read_to_last(&mut self, kept: Option<&mut Vec<u8>>) -> Result<usize> {
        let ending = format!("{}}}}}\n\n", LAST.payload).into_bytes();
        let (keeps, mut reused) = (kept.is_some(), Vec::new());
        let (buffer, mut filled, mut total) = (kept.unwrap_or(&mut reused), 0, 0);
        while !buffer[..filled].ends_with(&ending) {
            if !keeps && filled > ending.len() {
                buffer.copy_within(filled - ending.len()..filled, 0);
                filled = ending.len();
            }
            buffer.resize(buffer.len().max(filled + READ_BYTES), 0);
            let count = self.0.read(&mut buffer[filled..])?;
            ensure!(count > 0, "the stream ended");
            (filled, total) = (filled + count, total + count);
        }
        Ok(total)
    }
}

/// The `data` of each frame that is an event.
pub fn frames(stream: &str) -> impl Iterator<Item = &str> {
    let events = stream.split("\n\n").filter(|frame| frame.starts_with("id: "));
    events.map(|frame| frame.split_once("\ndata: ").unwrap_or_default().1)
}
