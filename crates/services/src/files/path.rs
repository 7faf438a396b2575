//! A file's name. It names a row and never a place on this machine, but clients write files under it.

use std::ops::Deref;

use murre_base::text::is_hidden;
use schemars::JsonSchema;
use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;

/// Limit: A file's path.
const BYTES: usize = 1024;
const NAME_BYTES: usize = 255;

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Path(String);

impl TryFrom<String> for Path {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, &'static str> {
        if text.len() > BYTES {
            return Err("expected a path of at most 1,024 bytes");
        }
        // macOS writes an accent apart from its letter, and Windows turns the slashes round.
        let text: String = text.nfc().collect();
        let names: Vec<_> = text.split(['/', '\\']).map(str::trim).filter(|name| !["", "."].contains(name)).collect();
        if names.contains(&"..") {
            Err("a path cannot climb with `..`")
        } else if names.is_empty() || names.iter().any(|name| name.len() > NAME_BYTES) {
            Err("expected names of 1 to 255 bytes, such as reports/march.txt")
        } else if names.iter().any(|name| name.contains(|c: char| c.is_control() || (is_hidden(c) && !joins(c)))) {
            Err("a path cannot hold a character that is not seen")
        } else {
            Ok(Self(names.join("/")))
        }
    }
}

/// Persian words and emoji need these.
fn joins(c: char) -> bool {
    matches!(c, '\u{200c}' | '\u{200d}' | '\u{fe0f}')
}

impl Path {
    /// Of a file in a folder, whose name another has chosen. The end of a long name is kept, for its extension.
    pub fn for_foreign((folder, name): (&str, &str)) -> Result<Self, &'static str> {
        let name = name.replace(|c: char| c.is_control() || is_hidden(c) || "/\\".contains(c), "_");
        let name = name[name.ceil_char_boundary(name.len().saturating_sub(NAME_BYTES / 2))..].trim_matches(['.', ' ']);
        format!("{folder}/{}", if name.trim().is_empty() { "file" } else { name }).try_into()
    }

    /// From the outermost in.
    pub fn folders(&self) -> impl Iterator<Item = &str> {
        self.0.match_indices('/').map(|(end, _)| &self.0[..end])
    }

    /// The paths in this folder are those between these two.
    pub fn as_folder(&self) -> (String, String) {
        (format!("{}/", self.0), format!("{}0", self.0))
    }
}

impl Deref for Path {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_the_same_however_it_is_typed_and_never_climbs() {
        for typed in ["/a/café.txt", "a//café.txt ", "./a/./café.txt", "a\\cafe\u{301}.txt"] {
            assert_eq!(&*Path::try_from(typed.to_owned()).unwrap(), "a/café.txt");
        }
        for bad in
            ["", "/", "../a", "a/../../b", "a\\..\\b", "a/ .. /b", "a\0b", "a\nb", "a\u{202e}txt.exe", &"x".repeat(256)]
        {
            assert!(Path::try_from(bad.to_owned()).is_err(), "{bad:?}");
        }
    }
}
