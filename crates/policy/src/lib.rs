//! Whether a call runs, asks or is refused: [`Facts`] go in, and a [`Verdict`] with its reason comes out.
//!
//! Nothing here reads a database, a clock or a network, so a stored set of facts can be judged again. It assumes a
//! model that obeys whatever it reads, and so goes by where things came from and never by how they are worded.

pub mod mentions;

mod agent_terms;
mod arguments;
mod checks;
mod daily;
mod decision;
mod effects;
mod names;
mod narrow;
mod outsider;
mod reasons;
mod roles;
mod rules;
mod schema;
mod scopes;
mod sources;
mod terms;
mod values;

pub use agent_terms::{AgentTerms, OnLimit};
pub use arguments::{Amount, Arguments, Item, Origin};
pub use checks::Checks;
pub use daily::{Daily, Tally};
pub use decision::{Facts, Hazard, Principal, Verdict, decide};
pub use effects::{Effect, Level};
pub use names::{Name, ToolPattern, is_group};
pub use outsider::Outsider;
pub use reasons::{Ground, Miss, Refusal, Why};
pub use roles::{Role, Roles};
pub use rules::{Coverage, Pattern, Rule, RuleIndex, Wider};
pub use schema::Schema;
pub use scopes::{Area, Place, Reach, Scopes};
pub use sources::{Label, Source, Sources};
pub use terms::Terms;
pub use values::links::links_in;
pub use values::mail::address as mail_address;
