//! Anthropic's Messages format, which Ollama and llama.cpp also serve.

mod request;
mod stream;

use reqwest::RequestBuilder;

use crate::model::{Attempt, Reader};

pub const VERSION: &str = "2023-06-01";

pub fn begin<'a>(attempt: &Attempt<'a>) -> (RequestBuilder, Box<dyn Reader + 'a>) {
    let request = attempt.model.endpoint.post("messages").json(&request::body(attempt));
    (request, Box::new(stream::Blocks::new(attempt.model)))
}
