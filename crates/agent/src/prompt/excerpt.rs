//! A call's result as text for the model. The journal keeps it whole.

use base64::prelude::{BASE64_STANDARD, Engine};
use murre_base::text::head;
use serde_json::Value;

use crate::model::Image;
use crate::runs::fold::CallResult;

/// Of one result.
const KEPT_CHARS: usize = 24_000;
/// Of one image's base64. Providers refuse more.
const IMAGE_BYTES: usize = 5_000_000;

/// How each kind of image that providers take begins, in base64. They refuse one that is not what it is called.
const IMAGES: [(&str, &str); 4] =
    [("iVBORw0KGg", "image/png"), ("/9j/", "image/jpeg"), ("R0lGOD", "image/gif"), ("UklGR", "image/webp")];

#[derive(Clone, Debug, PartialEq)]
pub struct Excerpt {
    beginning: String,
    /// Of the whole text.
    chars: usize,
    pub failed: bool,
    pub images: Vec<Image>,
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
        let images = result.parts().filter_map(image).collect();
        Self { beginning: head(&text, KEPT_CHARS).into(), chars: text.chars().count(), failed, images }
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

fn image(part: &Value) -> Option<Image> {
    let base64 = part["data"].as_str().or(part["resource"]["blob"].as_str())?;
    let (_, media_type) = IMAGES.into_iter().find(|(start, _)| base64.starts_with(start))?;
    let is_valid = base64.len() <= IMAGE_BYTES && BASE64_STANDARD.decode(base64).is_ok();
    is_valid.then(|| Image { media_type, base64: base64.into() })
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
