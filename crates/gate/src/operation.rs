//! How an operation is declared.

use murre_base::db::Conn;
use murre_base::settings::{Setting, Settings};
use murre_base::{AccountId, Result};
use murre_store::Reader;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Area, Context, Effect, Enclosure, Hazard, Role, Roles, Sources, Surface};

/// Anything callable. The type that implements it is its input, and that type's doc comments are its manual:
/// the API, OpenAPI, the CLI and the model's tool list all derive from this one declaration.
///
/// `State` is what its feature keeps in memory.
pub trait Operation<State: Sync = ()>: DeserializeOwned + JsonSchema + Send + 'static {
    const SPEC: Spec;
    type Output: Serialize + JsonSchema + Send + 'static;

    /// Makes its change, if any, in one [`Context::commit`], and checks what is stored inside that commit:
    /// a repeated request runs this again, with the first commit's result standing in for the second.
    fn call(self, state: &State, cx: &Context) -> impl Future<Output = Result<Self::Output>> + Send;

    /// For a `write`: whether these arguments take it past the stop line.
    fn is_irreversible(&self, _: &mut Conn, _: &AccountId) -> Result<bool> {
        Ok(false)
    }

    /// Whether this address is its only recipient. A rule for `sender` then lets it answer someone new.
    fn goes_only_to(&self, _address: &str) -> bool {
        false
    }

    /// The stored things that it sends along. The handler passes each to [`Context::check_enclosure`] as it reads it.
    fn enclosures(&self, _: &mut Reader) -> Result<Vec<Enclosure>> {
        Ok(Vec::new())
    }

    /// For a `local` change: why it must ask in a marked thread, with these arguments.
    fn hazard(&self) -> Option<Hazard> {
        Self::SPEC.traits.hazard
    }

    /// What its card says, if it asks. An error refuses an agent's call, since a yes could not make it work.
    fn preview(&self, _: &mut Reader) -> Result<Option<Preview>> {
        Ok(None)
    }
}

/// The result of an operation that models are offered. It must say where its content came from.
pub trait Labelled {
    fn sources(&self) -> Sources;
}

/// A call in the person's words.
pub struct Preview {
    pub(crate) title: String,
    pub(crate) before: Value,
    pub(crate) caution: Option<String>,
}

impl Preview {
    /// Such as: Delete the note “Groceries”.
    pub fn new(title: impl Into<String>) -> Option<Self> {
        Some(Self { title: title.into(), before: Value::Null, caution: None })
    }

    /// `caution` says what takes this call past the stop line, and reads on from "because".
    pub fn with_caution(title: &str, caution: Option<String>) -> Option<Self> {
        Self::new(title).map(|preview| Self { caution, ..preview })
    }

    /// What is done, and the name of what it is done to.
    pub fn of(action: &str, name: &str) -> Option<Self> {
        Self::new(format!("{action} “{}”", murre_base::text::shorten(name, 120)))
    }

    /// An argument that is named like a field of `before` is shown as its difference from that field.
    pub fn of_edit(action: &str, name: &str, before: &impl Serialize) -> Result<Option<Self>> {
        let before = serde_json::to_value(before)?;
        Ok(Self::of(action, name).map(|preview| Self { before, ..preview }))
    }
}

#[derive(Clone, Copy)]
pub struct Spec {
    /// As `group/verb`.
    pub name: &'static str,
    pub effect: Effect,
    pub area: Area,
    pub surfaces: &'static [Surface],
    pub traits: Traits,
    pub(crate) extra_surface: Option<Surface>,
}

/// What sets a few operations apart. [`Spec`]'s methods say what each means.
#[derive(Clone, Copy, Default)]
pub struct Traits {
    pub is_rare: bool,
    pub is_outside: bool,
    pub is_undoable: bool,
    pub(crate) quotes_outsiders: bool,
    pub(crate) is_thinking: bool,
    pub(crate) commits_first: bool,
    /// It is a tool of a shared server.
    pub(crate) is_shared: bool,
    pub(crate) hazard: Option<Hazard>,
    pub(crate) needs: Needs,
    pub(crate) texts: Names,
    pub(crate) times: Names,
    pub(crate) unpinned: Names,
    pub(crate) source: Option<&'static str>,
}

type Names = &'static [&'static str];

/// Any one of these lists, with every setting in it.
pub type Needs = &'static [&'static [&'static Setting]];

impl Traits {
    const NONE: Self = Self {
        is_rare: false,
        is_outside: false,
        is_undoable: false,
        quotes_outsiders: false,
        is_thinking: false,
        commits_first: false,
        is_shared: false,
        hazard: Some(Hazard::Overwrites),
        needs: &[],
        texts: &[],
        times: &[],
        unpinned: &[],
        source: None,
    };

    /// Every other argument is a target.
    pub(crate) fn roles(&self) -> Roles {
        let texts = self.texts.iter().chain(self.unpinned).map(|name| (*name, Role::Text));
        texts.chain(self.times.iter().map(|name| (*name, Role::Time))).collect()
    }

    /// The settings that would turn the operation on, if it is off.
    pub fn lacks(&self, settings: &Settings) -> Option<String> {
        let is_met = |all: &&[&Setting]| all.iter().all(|setting| settings.text(setting).is_some());
        let named = |all: &&[&Setting]| all.iter().map(|setting| setting.name).collect::<Vec<_>>().join(" and ");
        let is_off = !self.needs.is_empty() && !self.needs.iter().any(is_met);
        is_off.then(|| self.needs.iter().map(named).collect::<Vec<_>>().join(" or "))
    }
}

impl Spec {
    /// An operation of the JSON API, and so of the CLI.
    pub const fn api(name: &'static str, effect: Effect, area: Area) -> Self {
        Self { name, effect, area, surfaces: &[Surface::Api], traits: Traits::NONE, extra_surface: None }
    }

    /// One that MCP clients are offered too. They never count as the person.
    pub const fn api_and_mcp(name: &'static str, effect: Effect, area: Area) -> Self {
        Self { name, effect, area, surfaces: &[Surface::Api, Surface::Mcp], traits: Traits::NONE, extra_surface: None }
    }

    /// A service's, on every road. MCP clients are offered nothing that is past the stop line.
    pub const fn service(name: &'static str, effect: Effect) -> Self {
        let surfaces: &[_] = match effect {
            Effect::Irreversible => &[Surface::Api, Surface::Model],
            _ => &[Surface::Api, Surface::Mcp, Surface::Model],
        };
        Self { name, effect, area: Area::Service, surfaces, traits: Traits::NONE, extra_surface: None }
    }

    /// A model that has it by `*` alone is not shown it until it looks for it. That keeps every request small.
    pub const fn rare(mut self) -> Self {
        self.traits.is_rare = true;
        self
    }

    /// It asks another party, so even a read goes on record.
    pub const fn outside(mut self) -> Self {
        self.traits.is_outside = true;
        self
    }

    /// Any of its errors may hold an outsider's words, and not only those that are another party's fault.
    pub const fn quotes_outsiders(mut self) -> Self {
        self.traits.quotes_outsiders = true;
        self
    }

    /// It stands in for a call to the model, which no level asks about.
    pub const fn thinking(mut self) -> Self {
        self.traits.is_thinking = true;
        self
    }

    /// It reads nothing and says nothing before its commit, so that transaction can check its token too.
    pub const fn commits_first(mut self) -> Self {
        self.traits.commits_first = true;
        self
    }

    /// Unless it says otherwise, a `local` change is taken to destroy something for good.
    pub const fn hazard(mut self, hazard: Hazard) -> Self {
        self.traits.hazard = Some(hazard);
        self
    }

    /// All that it changes goes through the store, and so can be undone. A `local` one then runs in a marked thread
    /// too, unless it is given a [`hazard`](Self::hazard) after this.
    pub const fn undoable(mut self) -> Self {
        self.traits.is_undoable = true;
        self.harmless()
    }

    /// It destroys nothing, and no later decision trusts what it stores. So it runs in a marked thread too.
    pub const fn harmless(mut self) -> Self {
        self.traits.hazard = None;
        self
    }

    /// The arguments that are words for people. An argument with no role is a target.
    pub const fn texts(mut self, arguments: Names) -> Self {
        self.traits.texts = arguments;
        self
    }

    /// The arguments that are dates, times or durations.
    pub const fn times(mut self, arguments: Names) -> Self {
        self.traits.times = arguments;
        self
    }

    /// The arguments that reach nobody and pick no recipient, so that a rule says nothing of them.
    pub const fn unpinned(mut self, arguments: Names) -> Self {
        self.traits.unpinned = arguments;
        self
    }

    /// For a `write`: the source that its own results have, which its rules need not name.
    pub const fn source(mut self, name: &'static str) -> Self {
        self.traits.source = Some(name);
        self
    }

    pub(crate) const fn is_for_models(&self) -> bool {
        matches!(self.surfaces, [.., Surface::Model])
    }

    /// Without these settings it is refused, and no model is offered it.
    pub const fn needs(mut self, needs: Needs) -> Self {
        self.traits.needs = needs;
        self
    }

    /// One that sets an agent to work, on the same roads as a service's.
    pub const fn work(name: &'static str, effect: Effect) -> Self {
        Self { area: Area::Work, ..Self::service(name, effect).rare() }
    }

    /// One that only the clients of these protocols can call.
    pub const fn only_on(surfaces: &'static [Surface], name: &'static str, effect: Effect, area: Area) -> Self {
        Self { surfaces, ..Self::api(name, effect, area) }
    }

    pub const fn also_on(mut self, surface: Surface) -> Self {
        self.extra_surface = Some(surface);
        self
    }

    /// One that only models are offered.
    pub const fn model(name: &'static str, effect: Effect, area: Area) -> Self {
        Self { name, effect, area, surfaces: &[Surface::Model], traits: Traits::NONE, extra_surface: None }
    }
}
