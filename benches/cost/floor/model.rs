//! The floor's client of Chat Completions, which puts a streamed reply together.

use reqwest::{Client, Url};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub struct Model {
    client: Client,
    url: Url,
    authorization: String,
    tools: Box<RawValue>,
}

#[derive(Default, Serialize)]
pub struct Message {
    pub role: &'static str,
    pub content: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<Call>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<String>,
}

#[derive(Default, Serialize)]
#[serde(tag = "type", rename = "function")]
pub struct Call {
    pub id: String,
    pub function: Function,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Function {
    pub name: String,
    pub arguments: String,
}

#[derive(Serialize)]
struct Request<'a> {
    model: &'a str,
    messages: &'a [Message],
    tools: &'a RawValue,
    stream: bool,
}

#[derive(Deserialize)]
struct Chunk {
    choices: Vec<Choice>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Delta,
    finish_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta {
    content: String,
    tool_calls: Vec<CallDelta>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CallDelta {
    index: usize,
    id: String,
    function: Function,
}

impl Model {
    pub fn new(base_url: &str, key: &str, tools: Box<RawValue>) -> Self {
        let url = format!("{base_url}/chat/completions").parse().unwrap();
        Self { client: murre_base::http::client(&url).unwrap(), url, authorization: format!("Bearer {key}"), tools }
    }

    pub async fn reply(&self, messages: &[Message]) -> Message {
        let request = self.client.post(self.url.clone()).header("authorization", &self.authorization);
        let request = request.json(&Request { model: "scripted", messages, tools: &self.tools, stream: true });
        let mut response = request.send().await.unwrap().error_for_status().unwrap();
        let mut reply = Message { role: "assistant", ..Message::default() };
        let mut is_whole = false;
        let mut unread = Vec::new();
        while let Some(bytes) = response.chunk().await.unwrap() {
            unread.extend_from_slice(&bytes);
            let whole_lines = unread.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
            let lines = str::from_utf8(&unread[..whole_lines]).unwrap().lines();
            for data in lines.filter_map(|line| line.strip_prefix("data: ")).filter(|data| *data != "[DONE]") {
                for choice in serde_json::from_str::<Chunk>(data).unwrap().choices {
                    is_whole |= choice.finish_reason.is_some();
                    reply.add(choice.delta);
                }
            }
            unread.drain(..whole_lines);
        }
        assert!(is_whole, "the model's reply was cut short");
        reply
    }
}

impl Message {
    fn add(&mut self, delta: Delta) {
        self.content += &delta.content;
        for piece in delta.tool_calls {
            if piece.index == self.tool_calls.len() {
                self.tool_calls.push(Call::default());
            }
            let call = &mut self.tool_calls[piece.index];
            call.id += &piece.id;
            call.function.name += &piece.function.name;
            call.function.arguments += &piece.function.arguments;
        }
    }
}
