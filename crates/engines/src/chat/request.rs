//! A prompt as a Chat Completions request.

use murre_agent::model::{Image, Said, Turn};
use serde_json::{Value, json};

use crate::model::Attempt;
use crate::schema;

pub fn body(attempt: &Attempt) -> Value {
    let Attempt { model: chat, prompt, .. } = attempt;
    let mut body = json!({ "model": chat.id, "stream": true, "stream_options": { "include_usage": true } });
    // OpenAI's reasoning models refuse the older name, and most other servers ignore the newer.
    let host = chat.endpoint.base.host_str().unwrap_or_default();
    let is_openai = host.ends_with("api.openai.com") || host.ends_with(".openai.azure.com");
    body[if is_openai { "max_completion_tokens" } else { "max_tokens" }] = chat.endpoint.most_output.into();
    body["messages"] = messages(attempt).into();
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

fn messages(attempt: &Attempt) -> Vec<Value> {
    let (prompt, mut images) = (attempt.prompt, Vec::new());
    let system = (!prompt.instructions.is_empty()).then(|| json!({ "role": "system", "content": prompt.instructions }));
    let mut messages = Vec::from_iter(system);
    for (place, turn) in prompt.turns.iter().enumerate() {
        messages.push(match turn {
            Turn::Images(attached) => {
                images.extend(attached.iter().map(image));
                continue;
            }
            Turn::User(text) if images.is_empty() => json!({ "role": "user", "content": text }),
            Turn::User(text) => {
                images.push(json!({ "type": "text", "text": text }));
                json!({ "role": "user", "content": std::mem::take(&mut images) })
            }
            Turn::Assistant(said) => assistant(said, attempt.opaque(place, said)),
            Turn::Result(result) => {
                images.extend(attempt.images(result).iter().map(image));
                json!({ "role": "tool", "tool_call_id": result.call, "content": result.text })
            }
        });
        // A tool's message holds only text, and nothing may come between those of one step.
        if !images.is_empty() && !matches!(prompt.turns.get(place + 1), Some(Turn::Result(_))) {
            images.insert(0, json!({ "type": "text", "text": "These are the images of the tool results above." }));
            messages.push(Value::from_iter([
                ("role", Value::from("user")),
                ("content", std::mem::take(&mut images).into()),
            ]));
        }
    }
    messages
}

fn image(image: &Image) -> Value {
    json!({ "type": "image_url", "image_url": { "url": format!("data:{};base64,{}", image.media_type, image.base64) } })
}

fn assistant(said: &Said, opaque: &Value) -> Value {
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
