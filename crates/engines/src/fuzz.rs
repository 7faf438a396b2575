//! What `scripts/fuzz` feeds. Each target takes any bytes, and panics if a parser breaks its promise.

use std::sync::LazyLock;

use murre_agent::model::Prompt;
use murre_base::http;

use crate::endpoint::Endpoint;
use crate::model::{Attempt, Hosted};
use crate::{PROVIDERS, schema};

/// No request is sent.
const NOWHERE: &str = "http://127.0.0.1:9";

/// A provider's events, a line each, in every format. A line may also be a tool's schema.
pub fn replies(bytes: &[u8]) {
    static CLIENT: LazyLock<Option<reqwest::Client>> = LazyLock::new(|| http::client(&NOWHERE.parse().ok()?).ok());
    let (text, prompt) = (String::from_utf8_lossy(bytes), Prompt::default());
    let (Some(client), Ok(base)) = (&*CLIENT, NOWHERE.parse::<reqwest::Url>()) else { return };
    for provider in &PROVIDERS[..3] {
        let (client, base, silence) = (client.clone(), base.clone(), Default::default());
        let endpoint = Endpoint { provider, client, base, key: None, silence, most_output: 1, thinks: false };
        let model = Hosted { endpoint, name: "model".into(), id: "model".into() };
        let (_, mut reader) = Attempt::first(&model, &prompt).begin();
        if text.lines().all(|line| reader.take(line, &mut |_| {}).is_ok()) {
            let _ = reader.finish();
        }
    }
    for schema in text.lines().filter_map(|line| serde_json::from_str(line).ok()) {
        assert!(schema::plain(&schema)["type"] == "object", "providers take only an object");
    }
}
