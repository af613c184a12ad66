//! The receiving end of the replication recipe: applies each write once, then confirms it.
//!
//! It runs the SQL that it is sent, so let it listen only where no one but the sender can connect.

use std::error::Error;
use std::net::{TcpListener, TcpStream};
use std::{env, thread};

use rusqlite::types::Value;
use rusqlite::{Connection, TransactionBehavior, params_from_iter};
use serde::Deserialize;
use tokio_tungstenite::tungstenite::{self, Message};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(Deserialize)]
struct Row {
    seq: i64,
    write: Write,
}

/// The payload of a `db.write` event.
#[derive(Deserialize)]
struct Write {
    sql: String,
    params: Vec<serde_json::Value>,
}

fn main() -> Result<()> {
    let database = env::args().nth(1).ok_or("usage: replication-receiver DATABASE")?;
    let listener = TcpListener::bind("127.0.0.1:7390")?;
    println!("listening on ws://{}", listener.local_addr()?);
    serve(listener, &database)
}

pub fn serve(listener: TcpListener, database: &str) -> Result<()> {
    loop {
        let (stream, sender) = listener.accept()?;
        let mut replica = Connection::open(database)?;
        replica.execute_batch(
            "PRAGMA journal_mode = WAL;
             CREATE TABLE IF NOT EXISTS local_inbox_seq (seq INTEGER PRIMARY KEY)",
        )?;
        thread::spawn(move || {
            if let Err(error) = receive(stream, &mut replica) {
                eprintln!("{sender}: {error}");
            }
        });
    }
}

fn receive(stream: TcpStream, replica: &mut Connection) -> Result<()> {
    stream.set_nodelay(true)?;
    let mut socket = tungstenite::accept(stream)?;
    loop {
        match socket.read()? {
            Message::Text(text) => {
                let row: Row = serde_json::from_str(&text)?;
                apply(replica, &row)?;
                socket.send(format!(r#"{{"ack":{}}}"#, row.seq).into())?;
            }
            Message::Close(_) => return Ok(()),
            _ => {}
        }
    }
}

/// The write and the note that it is done are one transaction, so a crash keeps both or neither.
fn apply(replica: &mut Connection, row: &Row) -> Result<()> {
    let transaction = replica.transaction_with_behavior(TransactionBehavior::Immediate)?;
    if transaction.execute("INSERT OR IGNORE INTO local_inbox_seq VALUES (?)", [row.seq])? == 1 {
        transaction
            .execute(&row.write.sql, params_from_iter(row.write.params.iter().map(bound)))?;
    }
    Ok(transaction.commit()?)
}

fn bound(param: &serde_json::Value) -> Value {
    match param {
        serde_json::Value::Bool(flag) => (*flag).into(),
        serde_json::Value::String(text) => text.clone().into(),
        other => other.as_i64().map_or(other.as_f64().into(), Value::Integer),
    }
}
