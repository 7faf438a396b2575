//! A prompt as a Chat Completions request.

use murre_agent::model::{Prompt, Said, Turn};
use serde_json::{Value, json};

use super::Chat;
use crate::schema;

pub fn body(chat: &Chat, prompt: &Prompt) -> Value {
    let system = (!prompt.instructions.is_empty()).then(|| json!({ "role": "system", "content": prompt.instructions }));
    let turns = prompt.turns.iter().map(|turn| match turn {
        Turn::User(text) => json!({ "role": "user", "content": text }),
        Turn::Assistant(said) => assistant(chat, said),
        Turn::Result(result) => json!({ "role": "tool", "tool_call_id": result.call, "content": result.text }),
    });
    let mut body = json!({ "model": chat.id, "stream": true, "stream_options": { "include_usage": true } });
    // OpenAI's reasoning models refuse the older name, and most other servers ignore the newer.
    let host = chat.endpoint.base.host_str().unwrap_or_default();
    let is_openai = host.ends_with("api.openai.com") || host.ends_with(".openai.azure.com");
    body[if is_openai { "max_completion_tokens" } else { "max_tokens" }] = chat.endpoint.most_output.into();
    body["messages"] = system.into_iter().chain(turns).collect();
    if !prompt.tools.is_empty() {
        let tools = prompt.tools.iter().map(|tool| {
            let mut function = json!({ "name": tool.alias, "description": tool.description });
            function["parameters"] = schema::plain(&tool.input);
            Value::from_iter([("type", "function".into()), ("function", function)])
        });
        body["tools"] = tools.collect();
    }
    body
}

fn assistant(chat: &Chat, said: &Said) -> Value {
    let opaque = said.opaque_for(&chat.name).unwrap_or(&Value::Null);
    let content = Some(&said.text).filter(|text| !text.is_empty() || said.calls.is_empty());
    let mut message = json!({ "role": "assistant", "content": content });
    for (field, value) in opaque["message"].as_object().into_iter().flatten() {
        message[field] = value.clone();
    }
    if !said.calls.is_empty() {
        let calls = said.calls.iter().enumerate().map(|(place, call)| {
            let function = json!({ "name": call.safe_name(), "arguments": call.safe_arguments() });
            let mut call = json!({ "id": call.id, "type": "function", "function": function });
            if let Some(extra) = opaque["calls"].get(place).filter(|extra| !extra.is_null()) {
                call["extra_content"] = extra.clone();
            }
            call
        });
        message["tool_calls"] = calls.collect();
    }
    message
}
