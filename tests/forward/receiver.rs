//! An HTTP server that answers as a test tells it to.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

#[derive(Clone)]
pub struct Request {
    pub path: String,
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
    pub at: Instant,
    pub was_taken: bool,
}

impl Request {
    pub fn numbers(&self) -> Vec<u64> {
        str::from_utf8(&self.body).unwrap().lines().map(crate::number).collect()
    }
}

pub struct Receiver {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Receiver {
    /// `answer` gets a request and how many came before. It gives a status, with any header lines
    /// after it, or nothing to leave the request hanging.
    pub fn start(answer: impl Fn(&Request, usize) -> &'static str + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (requests, answer) = (Arc::new(Mutex::new(Vec::new())), Arc::new(answer));
        let log = requests.clone();
        thread::spawn(move || {
            for socket in listener.incoming() {
                let (log, answer) = (log.clone(), answer.clone());
                let mut socket = BufReader::new(socket.unwrap());
                thread::spawn(move || {
                    while let Some(request) = read_request(&mut socket) {
                        let mut log = log.lock().unwrap();
                        let status = answer(&request, log.len());
                        log.push(Request { was_taken: status.starts_with('2'), ..request });
                        let reply = format!("HTTP/1.1 {status}\r\ncontent-length: 0\r\n\r\n");
                        if !status.is_empty() {
                            _ = socket.get_mut().write_all(reply.as_bytes());
                        }
                    }
                });
            }
        });
        Self { url, requests }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// Those of the events that it has said yes to.
    pub fn numbers(&self) -> Vec<u64> {
        self.requests().iter().filter(|it| it.was_taken).flat_map(Request::numbers).collect()
    }
}

fn read_request(socket: &mut BufReader<TcpStream>) -> Option<Request> {
    let mut head = socket.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let path = head.next()?.split(' ').nth(1)?.to_owned();
    let header = |line: String| line.split_once(": ").map(|(k, v)| (k.to_owned(), v.to_owned()));
    let headers: HashMap<_, _> = head.filter_map(header).collect();
    let mut body = vec![0; headers.get("content-length")?.parse().ok()?];
    socket.read_exact(&mut body).ok()?;
    Some(Request { path, headers, body, at: Instant::now(), was_taken: false })
}
