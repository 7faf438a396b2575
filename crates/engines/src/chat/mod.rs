//! The Chat Completions format, which OpenAI, OpenRouter, Atlas Cloud, Ollama and most local servers speak.

mod calls;
mod request;
mod stream;

use futures_util::future::BoxFuture;
use murre_agent::Model;
use murre_agent::model::{Heard, Prompt, Reply};
use murre_base::Result;

use crate::endpoint::Endpoint;

pub struct Chat {
    pub endpoint: Endpoint,
    pub name: String,
    pub id: String,
}

impl Model for Chat {
    fn name(&self) -> &str {
        &self.name
    }

    fn most_output(&self) -> u32 {
        self.endpoint.most_output
    }

    fn reply<'a>(&'a self, prompt: &'a Prompt, heard: Heard<'a>) -> BoxFuture<'a, Result<Reply>> {
        Box::pin(async move {
            let Endpoint { client, key, .. } = &self.endpoint;
            let request = client.post(self.endpoint.url("chat/completions")).json(&request::body(self, prompt));
            let request = key.iter().fold(request, |request, key| request.bearer_auth(key.expose()));
            let mut reader = stream::Reader::new(self, prompt);
            self.endpoint.events(request, |data| reader.take(data, heard)).await?;
            reader.finish()
        })
    }
}
