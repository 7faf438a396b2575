//! A call's result as text for the model. The journal keeps it whole.

use murre_base::text::head;
use serde_json::Value;

use crate::runs::fold::CallResult;

/// Of one result.
const KEPT_CHARS: usize = 24_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Excerpt {
    beginning: String,
    /// Of the whole text.
    chars: usize,
    pub failed: bool,
}

impl Excerpt {
    pub fn of(result: &CallResult) -> Self {
        let (text, failed) = match result {
            CallResult::Tool(result) if result["isError"] == true => (format!("Error: {}", tool_text(result)), true),
            CallResult::Tool(result) => (tool_text(result), false),
            CallResult::Data(data) => (data.to_string(), false),
            CallResult::Failed(error) => (format!("Error: {error}"), true),
            CallResult::Happened => {
                ("The call took effect, as the person confirmed. Its result was lost.".into(), false)
            }
        };
        Self { beginning: head(&text, KEPT_CHARS).into(), chars: text.chars().count(), failed }
    }

    pub fn kept(&self) -> usize {
        self.chars.min(KEPT_CHARS)
    }

    pub fn show(&self, most: usize) -> String {
        let shown = most.min(self.kept());
        if shown == self.chars {
            return self.beginning.clone();
        }
        format!("{}\n[Cut: these are the first {shown} of {} characters.]", head(&self.beginning, shown), self.chars)
    }
}

fn tool_text(result: &Value) -> String {
    let mut parts: Vec<String> = result["content"].as_array().into_iter().flatten().map(part_text).collect();
    if parts.is_empty() {
        parts.push(result.get("structuredContent").map_or("[The tool returned nothing.]".into(), Value::to_string));
    }
    parts.join("\n")
}

fn part_text(part: &Value) -> String {
    if let Some(text) = part["text"].as_str().or(part["resource"]["text"].as_str()) {
        return text.into();
    }
    let facts =
        [&part["type"], &part["mimeType"], &part["uri"], &part["resource"]["mimeType"], &part["resource"]["uri"]];
    let facts: Vec<_> = facts.into_iter().filter_map(Value::as_str).map(|fact| head(fact, 300)).collect();
    format!("[Content that is not shown: {}]", facts.join(", "))
}
