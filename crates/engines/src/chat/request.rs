//! A prompt as a Chat Completions request.

use murre_agent::model::{Image, Said, Turn};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::model::Attempt;
use crate::schema;

#[derive(Serialize)]
pub struct Body<'a> {
    model: &'a str,
    stream: bool,
    stream_options: StreamOptions,
    #[serde(flatten)]
    limit: Limit,
    messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
}

#[derive(Serialize)]
struct StreamOptions {
    include_usage: bool,
}

/// OpenAI's reasoning models refuse the older name, and most other servers ignore the newer.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Limit {
    MaxTokens(u32),
    MaxCompletionTokens(u32),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: Definition<'a>,
}

#[derive(Serialize)]
struct Definition<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System {
        content: &'a str,
    },
    User {
        content: Content<'a>,
    },
    Assistant {
        content: Option<&'a str>,
        #[serde(flatten)]
        reasoning: Option<&'a Map<String, Value>>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Call<'a>>,
    },
    Tool {
        tool_call_id: &'a str,
        content: &'a str,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(&'a str),
    Parts(Vec<Part<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    Text { text: &'a str },
    ImageUrl { image_url: Address },
}

#[derive(Serialize)]
struct Address {
    url: String,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: &'a str,
    function: Called<'a>,
    #[serde(skip_serializing_if = "Value::is_null")]
    extra_content: &'a Value,
}

#[derive(Serialize)]
struct Called<'a> {
    name: String,
    arguments: &'a str,
}

pub fn body<'a>(attempt: &Attempt<'a>) -> Body<'a> {
    let Attempt { model: chat, prompt, .. } = *attempt;
    let host = chat.endpoint.base.host_str().unwrap_or_default();
    let is_openai = host.ends_with("api.openai.com") || host.ends_with(".openai.azure.com");
    let tools = prompt.tools.iter().map(|tool| Tool {
        function: Definition { name: &tool.alias, description: &tool.description, parameters: schema::of(tool) },
    });
    Body {
        model: &chat.id,
        stream: true,
        stream_options: StreamOptions { include_usage: true },
        limit: if is_openai { Limit::MaxCompletionTokens } else { Limit::MaxTokens }(chat.endpoint.most_output),
        messages: messages(attempt),
        tools: tools.collect(),
    }
}

fn messages<'a>(attempt: &Attempt<'a>) -> Vec<Message<'a>> {
    let (prompt, mut images) = (attempt.prompt, Vec::new());
    let system = (!prompt.instructions.is_empty()).then(|| Message::System { content: &prompt.instructions });
    let mut messages = Vec::from_iter(system);
    for (place, turn) in prompt.turns.iter().enumerate() {
        messages.push(match turn {
            Turn::Images(attached) => {
                images.extend(attached.iter().map(image));
                continue;
            }
            Turn::User(text) if images.is_empty() => Message::User { content: Content::Text(text) },
            Turn::User(text) => {
                images.push(Part::Text { text });
                Message::User { content: Content::Parts(std::mem::take(&mut images)) }
            }
            Turn::Assistant(said) => assistant(said, attempt.opaque(place, said)),
            Turn::Result(result) => {
                images.extend(attempt.images(result).iter().map(image));
                Message::Tool { tool_call_id: &result.call, content: &result.text }
            }
        });
        // A tool's message holds only text, and nothing may come between those of one step.
        if !images.is_empty() && !matches!(prompt.turns.get(place + 1), Some(Turn::Result(_))) {
            images.insert(0, Part::Text { text: "These are the images of the tool results above." });
            messages.push(Message::User { content: Content::Parts(std::mem::take(&mut images)) });
        }
    }
    messages
}

fn image<'a>(image: &Image) -> Part<'a> {
    Part::ImageUrl { image_url: Address { url: format!("data:{};base64,{}", image.media_type, image.base64) } }
}

fn assistant<'a>(said: &'a Said, opaque: &'a Value) -> Message<'a> {
    let calls = said.calls.iter().enumerate().map(|(place, call)| Call {
        id: &call.id,
        function: Called { name: call.safe_name(), arguments: call.safe_arguments() },
        extra_content: &opaque["calls"][place],
    });
    Message::Assistant {
        content: Some(said.text.as_str()).filter(|text| !text.is_empty() || said.calls.is_empty()),
        reasoning: opaque["message"].as_object(),
        tool_calls: calls.collect(),
    }
}
