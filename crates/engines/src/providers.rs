//! The providers that Murre knows, and finding a model by its name.

use std::collections::HashMap;
use std::sync::Arc;

use murre_agent::model::Mind;
use murre_agent::{Model, Models};
use murre_base::secrets::Secret;
use murre_base::settings::{ALLOW_INSECURE_HTTP, Form, Setting, Settings};
use murre_base::text::quote;
use murre_base::{Error, Result, http};
use parking_lot::Mutex;
use reqwest::{Client, Url};

use crate::acp::{self, Engines};
use crate::endpoint::Endpoint;
use crate::model::{Format, Hosted};

pub struct Provider {
    pub name: &'static str,
    pub title: &'static str,
    /// The model that `murre setup` proposes.
    pub suggested: &'static str,
    pub key: Setting,
    pub base_url: Setting,
    default_url: &'static str,
    pub(crate) format: Format,
}

const fn key(name: &'static str) -> Setting {
    Setting { name, doc: "The key for this provider of models.", form: Form::Secret }
}

const fn base_url(name: &'static str) -> Setting {
    Setting { name, doc: "Another server that speaks this provider's format. It needs no key.", form: Form::Address }
}

pub static PROVIDERS: &[Provider] = &[
    Provider {
        name: "anthropic",
        title: "Anthropic",
        suggested: "claude-sonnet-5-6",
        key: key("ANTHROPIC_API_KEY"),
        base_url: base_url("ANTHROPIC_BASE_URL"),
        default_url: "https://api.anthropic.com",
        format: Format::Anthropic,
    },
    Provider {
        name: "gemini",
        title: "Google Gemini",
        suggested: "gemini-3.8-flash",
        key: key("GEMINI_API_KEY"),
        base_url: base_url("GEMINI_BASE_URL"),
        default_url: "https://generativelanguage.googleapis.com",
        format: Format::Gemini,
    },
    Provider {
        name: "openai",
        title: "OpenAI, or any Chat Completions server such as Ollama",
        suggested: "gpt-5-mini",
        key: key("OPENAI_API_KEY"),
        base_url: base_url("OPENAI_BASE_URL"),
        default_url: "https://api.openai.com/v1",
        format: Format::Chat,
    },
    Provider {
        name: "openrouter",
        title: "OpenRouter",
        suggested: "openai/gpt-5-mini",
        key: key("OPENROUTER_API_KEY"),
        base_url: base_url("OPENROUTER_BASE_URL"),
        default_url: "https://openrouter.ai/api/v1",
        format: Format::Chat,
    },
    Provider {
        name: "atlascloud",
        title: "Atlas Cloud",
        suggested: "deepseek-ai/deepseek-v3.2",
        key: key("ATLASCLOUD_API_KEY"),
        base_url: base_url("ATLASCLOUD_BASE_URL"),
        default_url: "https://api.atlascloud.ai/v1",
        format: Format::Chat,
    },
];

pub const DEFAULT_MODEL: Setting =
    Setting { name: "MURRE_MODEL", doc: "The model of agents that name none, as provider/model.", form: Form::Text };

pub const FALLBACK_MODEL: Setting = Setting {
    name: "MURRE_FALLBACK_MODEL",
    doc: "The model that a run goes on with when its own fails, for agents that name no fallback.",
    form: Form::Text,
};

const THINKING: Setting = Setting {
    name: "MURRE_THINKING",
    doc: "Asks those of Anthropic's models to think that do not by themselves.",
    form: Form::Flag,
};

const SILENCE: Setting = Setting {
    name: "MURRE_MODEL_TIMEOUT_SECONDS",
    doc: "How long a provider may be silent, before or amid a reply.",
    form: Form::Number { default: 120, min: 1, max: 3600 },
};

const MOST_OUTPUT: Setting = Setting {
    name: "MURRE_MAX_OUTPUT_TOKENS",
    doc: "The most tokens in one reply of a model, its reasoning included.",
    form: Form::Number { default: 8192, min: 16, max: 1_000_000 },
};

pub fn settings() -> impl Iterator<Item = &'static Setting> {
    let each = PROVIDERS.iter().flat_map(|provider| [&provider.key, &provider.base_url]);
    [&DEFAULT_MODEL, &FALLBACK_MODEL, &THINKING, &SILENCE, &MOST_OUTPUT].into_iter().chain(each)
}

#[derive(Clone)]
pub struct Providers {
    settings: Settings,
    pub(crate) engines: Engines,
    /// For each provider, the client for its latest address. A client keeps connections open.
    lines: Arc<Mutex<HashMap<&'static str, Line>>>,
}

struct Line {
    /// The address as it was written, and whether plain http was allowed.
    asked: (String, bool),
    base: Url,
    client: Client,
}

/// How to reach a provider.
pub(crate) struct Access {
    pub key: Option<Secret>,
    pub base_url: Option<String>,
}

impl Providers {
    pub fn new(settings: Settings, engines: Engines) -> Self {
        Self { settings, engines, lines: Arc::default() }
    }

    pub(crate) fn access(&self, provider: &Provider) -> Access {
        Access { key: self.settings.secret(&provider.key), base_url: self.settings.text(&provider.base_url) }
    }

    fn hosted(&self, name: &str) -> Result<Arc<dyn Model>> {
        let (provider, id) = split(name)?;
        Ok(model(self.endpoint(provider, self.access(provider))?, id))
    }

    pub(crate) fn endpoint(&self, provider: &'static Provider, Access { key, base_url }: Access) -> Result<Endpoint> {
        if key.is_none() && base_url.is_none() {
            return Err(Error::conflict(format!("provider {} has no key", provider.name))
                .hint(format!("run `murre setup`, or set {} and start Murre again", provider.key.name)));
        }
        let asked = (base_url.unwrap_or_else(|| provider.default_url.into()), self.settings.flag(&ALLOW_INSECURE_HTTP));
        let mut lines = self.lines.lock();
        let line = match lines.get(provider.name).filter(|line| line.asked == asked) {
            Some(line) => line,
            None => {
                let base = http::address(&asked.0, asked.1).map_err(|error| error.during(provider.base_url.name))?;
                lines.entry(provider.name).insert_entry(Line { asked, client: http::client(&base)?, base }).into_mut()
            }
        };
        let (client, base) = (line.client.clone(), line.base.clone());
        let (silence, most_output) = (self.settings.seconds(&SILENCE), self.settings.number(&MOST_OUTPUT));
        Ok(Endpoint { provider, client, base, key, silence, most_output, thinks: self.settings.flag(&THINKING) })
    }
}

impl Models for Providers {
    fn find(&self, name: Option<&str>) -> Result<Mind> {
        let name = name.map(str::to_owned).or_else(|| self.settings.text(&DEFAULT_MODEL)).ok_or_else(|| {
            Error::conflict("no model is set")
                .hint("run `murre setup`, or start Murre with MURRE_MODEL=provider/model and its key")
        })?;
        if acp::split(&name).is_some() {
            return Ok(Mind::Engine(acp::Turn::new(self.engines.clone(), name)));
        }
        self.hosted(&name).map(Mind::Model)
    }

    fn fallback(&self, name: Option<&str>) -> Option<Arc<dyn Model>> {
        let name = name.map(str::to_owned).or_else(|| self.settings.text(&FALLBACK_MODEL))?;
        self.hosted(&name).inspect_err(|error| tracing::warn!("the fallback model cannot be used: {error}")).ok()
    }

    fn check(&self, name: &str) -> Result<()> {
        if acp::split(name).is_some() { Ok(()) } else { split(name).map(drop) }
    }
}

pub(crate) fn model(endpoint: Endpoint, id: &str) -> Arc<dyn Model> {
    let name = format!("{}/{id}", endpoint.provider.name);
    Arc::new(Hosted { endpoint, name, id: id.into() })
}

/// The provider, and its own name for the model.
pub(crate) fn split(name: &str) -> Result<(&'static Provider, &str)> {
    let (provider, id) = name.trim().split_once('/').unwrap_or_default();
    let known = PROVIDERS.iter().find(|known| known.name == provider);
    let fits = !id.is_empty() && name.len() <= 256 && !id.contains(char::is_control);
    known.filter(|_| fits).map(|provider| (provider, id)).ok_or_else(|| {
        let names: Vec<_> = PROVIDERS.iter().map(|provider| provider.name).collect();
        Error::invalid(format!("the model {} is not written as provider/model", quote(name))).hint(format!(
            "the providers are {}; for a local server write openai/MODEL, and for an engine engine/NAME",
            names.join(", ")
        ))
    })
}
