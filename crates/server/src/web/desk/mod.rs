//! The desk: the person's tasks, notes and files, which are also their agents' tools.

pub mod files;
pub mod notes;
pub mod tasks;

use maud::{Markup, html};

use super::form::address;
use super::layout::tabs;

const PAGES: [(&str, &str); 3] = [("/tasks", "Tasks"), ("/notes", "Notes"), ("/files", "Files")];

fn head(current: &str) -> Markup {
    tabs("Desk", current, &PAGES)
}

fn untrusted(is_so: bool) -> Markup {
    html! {
        @if is_so { span.tag.warn title="An agent that reads it then asks before every write." { "untrusted" } }
    }
}

fn more(path: &str, filter: (&str, &str), next: Option<String>) -> Markup {
    html! {
        @if let Some(next) = next { p { a.button href=(address(path, &[filter, ("cursor", &next)])) { "More" } } }
    }
}
