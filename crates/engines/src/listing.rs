//! `model/list`: what the providers that are set up say that they have.

use std::time::Duration;

use futures_util::future::join_all;
use murre_base::{Error, Result};
use murre_gate::paging::{self, Cursor, Limit};
use murre_gate::{Area, Context, Effect, Operation, Spec};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::endpoint::Endpoint;
use crate::model::Format;
use crate::providers::{Access, DEFAULT_MODEL, FALLBACK_MODEL, PROVIDERS, Providers};

const PAGES: usize = 20;
const PATIENCE: Duration = Duration::from_secs(10);

/// Lists the models of the providers that have a key or an address, and of the engines.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {
    /// Only those whose `provider/model` holds this text.
    query: Option<String>,
    /// How many to return: all, unless given.
    limit: Option<Limit<1000>>,
    cursor: Option<Cursor>,
}

#[derive(Serialize, JsonSchema)]
pub struct Listed {
    /// Of agents that name none.
    default: Option<String>,
    fallback: Option<String>,
    models: Vec<Offered>,
    /// Providers that gave no list. Their models may still work.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    skipped: Vec<Skipped>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<Cursor>,
}

#[derive(Serialize, JsonSchema)]
struct Offered {
    /// As `provider/model`.
    model: String,
    title: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Skipped {
    name: &'static str,
    reason: String,
}

impl Operation<Providers> for List {
    const SPEC: Spec = Spec::api_and_mcp("model/list", Effect::Read, Area::Agents);
    type Output = Listed;

    async fn call(self, providers: &Providers, cx: &Context) -> Result<Listed> {
        let (after, query): (String, _) =
            (paging::after(&self.cursor, "")?, self.query.unwrap_or_default().to_lowercase());
        let is_set = |access: &Access| access.key.is_some() || access.base_url.is_some();
        let asking = PROVIDERS.iter().filter(|it| is_set(&providers.access(it))).map(async |provider| {
            let listing = async { ask(&providers.endpoint(provider, providers.access(provider))?).await };
            let late = |_| Err(Error::upstream("it gave no list within 10 seconds"));
            (provider.name, tokio::time::timeout(PATIENCE, listing).await.unwrap_or_else(late))
        });
        let (mut models, mut skipped) = (Vec::new(), Vec::new());
        for (name, listed) in join_all(asking.collect::<Vec<_>>()).await {
            match listed {
                Ok(listed) => models.extend(listed),
                Err(error) => skipped.push(Skipped { name, reason: error.with_hint() }),
            }
        }
        let engines = providers.engines.clone();
        let of_engines = cx.read(move |conn, account| engines.models(conn, account)).await?;
        models.extend(of_engines.into_iter().map(|(model, title)| Offered { model, title }));
        models.retain(|it| it.model > after && it.model.to_lowercase().contains(&query));
        models.sort_by(|one, other| one.model.cmp(&other.model));
        models.dedup_by(|one, other| one.model == other.model);
        let next = self.limit.and_then(|limit| limit.cut(&mut models, |it| it.model.clone()));
        let [default, fallback] = [&DEFAULT_MODEL, &FALLBACK_MODEL].map(|setting| cx.gate().settings.text(setting));
        Ok(Listed { default, fallback, models, skipped, next })
    }
}

async fn ask(endpoint: &Endpoint) -> Result<Vec<Offered>> {
    let format = endpoint.provider.format;
    let (path, list, id, title, from) = match format {
        Format::Chat => ("models", "data", "id", "name", ""),
        Format::Anthropic => ("models?limit=1000", "data", "id", "display_name", "after_id"),
        Format::Gemini => ("models?pageSize=1000", "models", "name", "displayName", "pageToken"),
    };
    let (mut models, mut url) = (Vec::new(), endpoint.url(path));
    for _ in 0..PAGES {
        let page = endpoint.get(url).await?;
        // Gemini also lists models that only embed, or draw.
        let talks = |model: &&Value| {
            model["supportedGenerationMethods"]
                .as_array()
                .is_none_or(|all| all.iter().any(|it| it == "generateContent"))
        };
        models.extend(page[list].as_array().into_iter().flatten().filter(talks).filter_map(|model| {
            let id = model[id].as_str()?;
            let id = id.strip_prefix("models/").filter(|_| format == Format::Gemini).unwrap_or(id);
            Some(Offered {
                model: format!("{}/{id}", endpoint.provider.name),
                title: model[title].as_str().map(Into::into),
            })
        }));
        let next = if page["has_more"] == true { &page["last_id"] } else { &page["nextPageToken"] };
        let Some(next) = next.as_str().filter(|next| !next.is_empty() && !from.is_empty()) else { return Ok(models) };
        url = endpoint.url(path);
        url.query_pairs_mut().append_pair(from, next);
    }
    Err(endpoint.garbled(&format!("its list of models has more than {PAGES} pages")))
}
