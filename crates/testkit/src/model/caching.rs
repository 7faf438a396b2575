//! How much of a series of requests in Chat Completions a provider's cache would hold.

use std::fmt;

use serde_json::Value;

/// No tokenizer is at hand, and each provider has its own.
const BYTES_IN_A_TOKEN: usize = 4;

/// Sizes are of JSON. A cache reads a request in the order tools, instructions, messages. The list of tools and each
/// message count as repeated only if they, and all before them, are just as in the request before.
#[derive(Default)]
pub struct Caching {
    previous: Vec<String>,
    pub requests: usize,
    pub bytes: usize,
    pub repeated_bytes: usize,
    /// What had to be read anew since there were other tools, other instructions, or other earlier messages.
    pub lost_bytes: [usize; 3],
}

impl Caching {
    pub fn add(&mut self, request: &Value) {
        let messages = request["messages"].as_array().unwrap();
        let parts: Vec<_> = [&request["tools"]].into_iter().chain(messages).map(Value::to_string).collect();
        let same = parts.iter().zip(&self.previous).take_while(|(part, before)| part == before).count();
        let bytes = |parts: &[String]| parts.iter().map(String::len).sum::<usize>();
        self.requests += 1;
        self.bytes += bytes(&parts);
        self.repeated_bytes += bytes(&parts[..same]);
        if same < self.previous.len() {
            self.lost_bytes[same.min(2)] += bytes(&parts[same..]);
        }
        self.previous = parts;
    }

    pub fn tokens(&self) -> usize {
        self.bytes / BYTES_IN_A_TOKEN
    }

    /// Each request counts by its size.
    pub fn repeated_share(&self) -> f64 {
        self.repeated_bytes as f64 / self.bytes as f64
    }
}

impl fmt::Display for Caching {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [tools, instructions, messages] = self.lost_bytes.map(|lost| 100.0 * lost as f64 / self.bytes as f64);
        write!(
            f,
            "{} requests, {} input tokens at {BYTES_IN_A_TOKEN} bytes each, {:.1}% a prefix of the request before; \
             lost to a change of tools {tools:.1}%, of instructions {instructions:.1}%, of earlier messages {messages:.1}%",
            self.requests,
            self.tokens(),
            100.0 * self.repeated_share()
        )
    }
}
