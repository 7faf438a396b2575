//! Standard input and output, a JSON-RPC message a line.

use std::io::{BufRead, Read, Write, stdin, stdout};

use serde_json::{Value, json};
use tokio::sync::mpsc;

/// As much as the instance takes.
const MESSAGE_BYTES: u64 = 4 << 20;

/// It reads on a thread of its own, which keeps no runtime from ending.
pub struct Lines(mpsc::Receiver<Value>);

impl Lines {
    pub fn open() -> Self {
        let (messages, received) = mpsc::channel(16);
        std::thread::spawn(move || {
            let mut input = stdin().lock();
            loop {
                let mut line = Vec::new();
                match (&mut input).take(MESSAGE_BYTES + 1).read_until(b'\n', &mut line) {
                    Ok(0) | Err(_) => return,
                    Ok(read) if read as u64 > MESSAGE_BYTES => {
                        let _ = line.ends_with(b"\n") || input.skip_until(b'\n').is_ok();
                        refuse(&id_in(&line), -32600, "the message is over 4 MiB");
                    }
                    Ok(_) if parse(&line).is_some_and(|message| messages.blocking_send(message).is_err()) => return,
                    Ok(_) => {}
                }
            }
        });
        Self(received)
    }

    pub async fn next(&mut self) -> Option<Value> {
        self.0.recv().await
    }

    pub fn ready(&mut self) -> Option<Value> {
        self.0.try_recv().ok()
    }
}

/// What is no message is answered here.
fn parse(line: &[u8]) -> Option<Value> {
    let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
    match serde_json::from_slice::<Value>(text) {
        _ if text.is_empty() => {}
        Ok(message) if message["method"].is_string() => return Some(message),
        // Murre asks a client nothing, so no answer is waited for.
        Ok(message) if message.get("result").or(message.get("error")).is_some() => {}
        Ok(message) => refuse(&message["id"], -32600, "the line is not one JSON-RPC 2.0 message"),
        Err(error) => refuse(&Value::Null, -32700, &format!("the line is not JSON: {error}")),
    }
    None
}

/// The id of a message that was not read whole, if it stands ahead of the parameters.
fn id_in(beginning: &[u8]) -> Value {
    let text = String::from_utf8_lossy(&beginning[..beginning.len().min(1000)]);
    let head = text.split("\"params\"").next().unwrap_or_default().trim_end().trim_end_matches(',');
    serde_json::from_str::<Value>(&format!("{head}}}")).map(|message| message["id"].clone()).unwrap_or_default()
}

pub fn write(message: &Value) {
    let mut output = stdout().lock();
    let _ = writeln!(output, "{message}").and_then(|()| output.flush());
}

pub fn refuse(id: &Value, code: i32, message: &str) {
    write(&json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } }));
}
