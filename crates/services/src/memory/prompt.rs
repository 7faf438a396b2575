//! What a prompt says of memory.

use std::sync::Arc;

use murre_base::db::Conn;
use murre_base::{AccountId, Result};
use murre_gate::{PromptLine, PromptSection, name_of};
use murre_store::Reader;

use super::{Add, Fact};

const SAVING: &str = "When the person tells you something about themselves that will matter in later threads, such as \
    a preference, a relation or a routine, save it with memory_add without being asked, in one short sentence. Save no \
    secrets and nothing passing. Edit a fact that has changed. If the result is `proposed`, say that it waits for them \
    on the Memory page.";

/// The facts, if there are any, and for an agent that can save them, when to.
pub fn sections(conn: &mut Conn, account: &AccountId) -> Result<Vec<PromptSection>> {
    let add = name_of::<Add, _>();
    let kept = Fact::all(&mut Reader::new(conn, account))?.into_iter().filter(|fact| !fact.proposed);
    let line = |Fact { id, text, version, .. }| PromptLine { text: format!("[{id}] {text}"), id, version };
    let lines: Arc<[_]> = kept.map(line).collect();
    // Of an empty memory, only an agent that may have saved a fact needs to hear.
    let heading =
        PromptSection::new("Your memory of the person, each fact after its id:", lines.is_empty().then_some(add));
    Ok(vec![PromptSection::new(SAVING, Some(add)), PromptSection { list_of: Some("memory"), lines, ..heading }])
}
