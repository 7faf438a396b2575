//! The Chat Completions format, which OpenAI, OpenRouter, Atlas Cloud, Ollama and most local servers speak.

mod calls;
mod request;
mod stream;

use reqwest::RequestBuilder;

use crate::model::{Attempt, Reader};

pub fn begin<'a>(attempt: &Attempt<'a>) -> (RequestBuilder, Box<dyn Reader + 'a>) {
    let request = attempt.model.endpoint.post("chat/completions").json(&request::body(attempt));
    (request, Box::new(stream::Chunks::new(attempt.model, attempt.prompt)))
}
