//! The library's error.

use std::fmt;

/// What failed and why, and what to do about it.
#[derive(Clone)]
pub struct Error(murre_base::Error);

impl Error {
    /// As the JSON API has it, such as `invalid_arguments` or `conflict`.
    pub fn code(&self) -> String {
        self.0.kind.to_string()
    }
}

#[doc(hidden)]
impl From<murre_base::Error> for Error {
    fn from(error: murre_base::Error) -> Self {
        Self(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.with_hint())
    }
}

/// The same words, since this is what a `main` that returns an error prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
