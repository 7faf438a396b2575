//! The process's environment variables. One that is blank counts as not set.

use std::collections::HashMap;

use murre_base::secrets::Secret;

pub fn text(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub fn secret(name: &str) -> Option<Secret> {
    text(name).map(Secret::new)
}

pub fn all() -> HashMap<String, String> {
    std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())).collect()
}
