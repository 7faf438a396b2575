//! `murre setup`: choosing a model. It works whether or not the instance is running.

use clap::Args;
use murre_base::{Error, Result};
use murre_engines::{PROVIDERS, Provider};
use serde_json::{Value, json};

use super::Exit;
use super::api::Api;
use super::show::{items, line};
use super::terminal::{ask, ask_secret, choose, is_attended, note, say};
use crate::environment;
use crate::folder::Folder;
use crate::instance::{Claim, Control, Instance, PORTS};

/// The key is taken from the provider's variable, such as OPENAI_API_KEY, or asked for.
#[derive(Args)]
pub struct Setup {
    /// As provider/model, or just the provider for its usual model.
    #[arg(long)]
    model: Option<String>,
    /// Another server that speaks the provider's format, such as http://127.0.0.1:11434/v1 for Ollama.
    #[arg(long)]
    base_url: Option<String>,
}

impl Setup {
    pub async fn run(self) -> Result<Exit> {
        let is_guided = self.model.is_none();
        let given = if let Some(model) = self.model { model } else { pick_provider().await? };
        let (name, model) =
            given.split_once('/').map_or((given.as_str(), None), |(name, model)| (name, Some(model.to_owned())));
        let provider = PROVIDERS.iter().find(|provider| provider.name == name).ok_or_else(|| {
            Error::invalid(format!("there is no provider {name:?}"))
                .hint(format!("the providers are {}", names().join(", ")))
        })?;
        let base_url = match self.base_url.or_else(|| environment::text(provider.base_url.name)) {
            None if is_guided && name == "openai" => {
                ask("Its address, such as http://127.0.0.1:11434/v1, or Enter for OpenAI:").await
            }
            given => given,
        };
        let model =
            if model.is_none() && is_guided { ask(&format!("Model [{}]:", provider.suggested)).await } else { model };
        let model = model.filter(|model| !model.is_empty()).unwrap_or_else(|| provider.suggested.into());
        let key = key(provider, is_guided || (is_attended() && base_url.is_none())).await;

        note(format_args!("Asking {name}/{model}…"));
        let chosen = store(json!({ "model": format!("{name}/{model}"), "key": key, "base_url": base_url })).await?;
        say(format_args!("{} answers, and is now the default model.", line(&chosen["model"])));
        for name in items(&chosen["overridden"]) {
            note(format_args!("But {} is set in the server's environment, and that wins.", line(name)));
        }
        Ok(Exit::Done)
    }
}

fn names() -> Vec<&'static str> {
    PROVIDERS.iter().map(|provider| provider.name).collect()
}

async fn pick_provider() -> Result<String> {
    PROVIDERS.iter().for_each(|provider| note(format_args!("  {:12}{}", provider.name, provider.title)));
    let with_key = PROVIDERS.iter().find(|provider| environment::text(provider.key.name).is_some());
    let picked = choose("Provider", &names(), with_key.map(|provider| provider.name)).await;
    picked.map(Into::into).ok_or_else(|| {
        Error::invalid("no provider was picked").hint("without a terminal: murre setup --model PROVIDER/MODEL")
    })
}

async fn key(provider: &Provider, may_ask: bool) -> Option<String> {
    match environment::text(provider.key.name) {
        None if may_ask => ask_secret("Key, or Enter to keep what is set:").await,
        key => key,
    }
}

async fn store(arguments: Value) -> Result<Value> {
    if let Some(api) = Api::find_running()? {
        return api.call("model/setup", &arguments).await;
    }
    let instance = Instance::open(
        Claim::take(Folder::find()?)?,
        format!("http://127.0.0.1:{}", PORTS[0]),
        Control::new(None),
        None,
    )
    .await?;
    let chosen = instance.call("model/setup", arguments).await;
    if let Some(link) = &instance.invitation {
        note(format_args!("To sign in from elsewhere, once `murre serve` is running: murre login {}", link.expose()));
    }
    chosen
}
