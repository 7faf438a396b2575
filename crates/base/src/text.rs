//! Cutting and quoting text that came from outside.

use std::borrow::Cow;
use std::error::Error;

/// The first `most` characters of `text`.
pub fn head(text: &str, most: usize) -> &str {
    text.char_indices().nth(most).map_or(text, |(end, _)| &text[..end])
}

/// The last `most` characters of `text`.
pub fn tail(text: &str, most: usize) -> &str {
    text.char_indices().nth_back(most).map_or(text, |(start, c)| &text[start + c.len_utf8()..])
}

/// `text` in at most `most` characters, ending in `…` if some were left out.
pub fn shorten(text: &str, most: usize) -> Cow<'_, str> {
    if head(text, most).len() == text.len() {
        return text.into();
    }
    format!("{}…", head(text, most.saturating_sub(1))).into()
}

/// A name from outside, as it is safe to put in a message: quoted, escaped and short.
pub fn quote(name: &str) -> String {
    format!("{:?}", shorten(name, 80))
}

/// The innermost cause of a library's error, which is the one that tells a person something.
pub fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cut_between_characters() {
        assert_eq!(shorten("häßlich", 7), "häßlich");
        assert_eq!(shorten("häßlich", 4), "häß…");
        assert_eq!(quote("a\n\u{1b}[2J"), r#""a\n\u{1b}[2J""#);
    }
}
