//! Gathering the facts of a call, for `murre_policy` to decide on.

use murre_base::settings::Settings;
use std::collections::{BTreeSet, HashMap, HashSet};

use murre_base::db::Conn;
use murre_base::{AccountId, Result, ThreadId};
use murre_policy::{Arguments, Origin, Pattern, Principal, Verdict, Why, decide, links_in};
use serde_json::Value;

use crate::oversight::Oversight;
use crate::permit::Asker;
use crate::tool::Input;
use crate::{ActingRun, Effect, Facts, Gate, Level, Name, TermsByTool, Tool, enclosures, rules};

/// Limit: Values of one call whose origins are looked for.
/// Any further one counts as made up by the model.
const TRACED: usize = 100;
/// A longer value, such as a script, is nothing that a person or a result gave whole.
const TRACED_BYTES: usize = 4000;

/// What the gate must know from the features above it.
pub struct Lookups {
    /// Where each value has come up in a thread.
    pub trace: fn(&mut Conn, &ThreadId, &[Sought]) -> Result<Vec<Provenance>>,
    /// Whether the person has saved this mail address or phone number.
    pub is_contact: fn(&mut Conn, &AccountId, &str) -> Result<bool>,
    pub is_own_address: fn(&mut Conn, &Settings, &AccountId, &str) -> Result<bool>,
    /// One for each kind of thing that can be shared.
    pub keepers: Vec<Box<dyn crate::shares::Keeper>>,
    pub has_agent: fn(&mut Conn, &AccountId, &Name) -> Result<bool>,
    pub terms_of: fn(&mut Conn, &AccountId, &Name) -> Result<TermsByTool>,
    /// Whether someone other than the person may read the thread's answers.
    pub may_reach_others: fn(&mut Conn, &ThreadId) -> Result<bool>,
    /// Refuses a name that none of the account's servers has.
    pub check_server: fn(&mut Conn, &AccountId, &str) -> Result<()>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Sought {
    Value(String),
    /// One on the network, which people write with or without its scheme.
    Address(String),
    /// As it is displayed.
    Amount(String),
}

#[derive(Clone, Default)]
pub struct Provenance {
    pub origins: BTreeSet<Origin>,
    /// Of the first result that held it: its source, and the sender and the title that stood beside the value.
    pub source: Option<String>,
    pub author: Option<String>,
    pub title: Option<String>,
}

/// A call whose arguments fit its tool.
pub(crate) struct Checked<'a> {
    pub asker: Asker<'a>,
    pub tool: &'a Tool,
    pub arguments: &'a Value,
    pub input: Option<Box<dyn Input>>,
    pub is_past_cap: bool,
    pub oversight: &'a Oversight,
}

pub(crate) struct Judgement {
    pub facts: Facts,
    pub verdict: Verdict,
    pub traces: Traces,
}

impl Judgement {
    pub fn is_for_second_person(&self) -> bool {
        matches!(self.verdict, Verdict::Asks(Why::SecondPerson(_), _))
    }
}

#[derive(Default)]
pub(crate) struct Traces(HashMap<Sought, Provenance>);

impl Asker<'_> {
    /// What is known of a call without its arguments.
    pub(crate) fn facts(self, tool: &Tool) -> Facts {
        let principal = match self {
            Asker::Bearer(bearer) if bearer.is_person() => Principal::Person,
            Asker::Bearer(_) => Principal::Token,
            Asker::Agent(acting) => {
                let level = if tool.is_thinking() { Level::Full } else { acting.level };
                Principal::Run { level, is_for_outsider: acting.outsider.is_some() }
            }
        };
        let mut facts = Facts::new(principal, tool.area, tool.effect);
        match self {
            Asker::Bearer(bearer) => {
                facts.is_paused = bearer.is_paused();
                facts.goes_outside = !tool.is_built_in() || tool.effect == Effect::Write;
            }
            Asker::Agent(acting) => {
                facts.is_bound = tool.terms().is_some_and(|terms| !terms.bind.is_empty());
                facts.sources.clone_from(&acting.sources);
                facts.own_source = tool.own_source().filter(|_| tool.effect != Effect::Read).map(Into::into);
            }
        }
        facts
    }
}

impl Checked<'_> {
    /// Origins and rules can only let a call run, so they are looked up only for one that would ask without them.
    pub fn judge(&self, gate: &Gate, conn: &mut Conn) -> Result<Judgement> {
        let mut facts = self.asker.facts(self.tool);
        let mut traces = Traces::default();
        facts.is_past_cap = self.is_past_cap;
        let mut effect = facts.effect;
        match (&self.input, self.tool.effect) {
            (Some(input), Effect::Local) => facts.hazard = input.hazard(),
            (Some(input), Effect::Write) if input.is_irreversible(conn, self.asker.account())? => {
                effect = Effect::Irreversible;
                // A rule for the sender moves the asker's stop line, and not a second person's.
                if !self.answers_sender(conn)? {
                    facts.effect = effect;
                }
            }
            _ => {}
        }
        self.oversight.add_to(&mut facts, self.tool, effect);
        if let Asker::Agent(acting) = self.asker {
            facts.is_past_limit = self.tool.is_past_limit(self.arguments, &acting.prechecked);
            facts.arguments = arguments_of(self.tool, self.arguments);
            for enclosure in enclosures::of(conn, &acting.account, self.input.as_deref())? {
                facts.sources.add(&enclosure.sources);
            }
            if let Verdict::Asks(..) = decide(&facts) {
                traces = gate.trace(conn, acting, &mut facts.arguments, self.arguments)?;
                facts.rules = rules::bearing_on(gate, conn, acting, self.tool, &facts)?;
                facts.keep_nearest_rule();
            }
        }
        Ok(Judgement { verdict: decide(&facts), facts, traces })
    }

    /// Whether it goes to the thread's verified sender alone, and the person has a rule that names `sender` for it.
    fn answers_sender(&self, conn: &mut Conn) -> Result<bool> {
        let (Asker::Agent(acting), Some(input)) = (self.asker, &self.input) else { return Ok(false) };
        if !acting.sender.as_ref().is_some_and(|sender| input.goes_only_to(sender)) {
            return Ok(false);
        }
        let rules = rules::for_call(conn, acting, self.tool)?;
        Ok(rules.iter().flat_map(|rule| rule.coverage.targets.values().flatten()).any(|it| *it == Pattern::SENDER))
    }
}

pub(crate) fn arguments_of(tool: &Tool, given: &Value) -> Arguments {
    let mut arguments = Arguments::of(given, tool.roles(), tool.effect);
    let is_unpinned = |path: &str| {
        let is_under =
            |outer: &&str| path.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        tool.traits.unpinned.iter().any(is_under)
    };
    arguments.links.retain(|link| !is_unpinned(&link.argument));
    tool.terms().inspect(|terms| arguments.bind(terms.bind.keys()));
    arguments
}

impl Gate {
    /// Fills in the origins. An `id` is traced whatever its role, so that the card can name what it stands for.
    pub(crate) fn trace(
        &self,
        conn: &mut Conn,
        acting: &ActingRun,
        arguments: &mut Arguments,
        given: &Value,
    ) -> Result<Traces> {
        let sought = Sought::all_in(arguments, given);
        if sought.is_empty() {
            return Ok(Traces::default());
        }
        let Lookups { trace, is_contact, is_own_address, .. } = self.0.lookups;
        let mut found =
            acting.prechecked.origins_of(&sought).map_or_else(|| trace(conn, &acting.thread, &sought), Ok)?;
        for (sought, Provenance { origins, .. }) in sought.iter().zip(&mut found) {
            let (Sought::Value(value) | Sought::Address(value)) = sought else { continue };
            let address = murre_policy::mail_address(value).unwrap_or(value.clone());
            origins.extend(is_contact(conn, &acting.account, &address)?.then_some(Origin::Contacts));
            origins.extend(is_own_address(conn, &self.settings, &acting.account, &address)?.then_some(Origin::Person));
            origins.extend((acting.sender.as_ref() == Some(&address)).then_some(Origin::Sender));
        }
        let traces = Traces(sought.into_iter().zip(found).collect());
        for item in arguments.targets.iter_mut().chain(&mut arguments.links) {
            item.origins.extend(traces.of(&item.value).into_iter().flat_map(|it| &it.origins));
        }
        for amount in &mut arguments.amounts {
            let found = amount.value.and_then(|value| traces.0.get(&Sought::Amount(value.to_string())));
            amount.origins.extend(found.into_iter().flat_map(|it| &it.origins));
        }
        Ok(traces)
    }
}

impl Sought {
    pub(crate) fn all_in(arguments: &Arguments, given: &Value) -> Vec<Self> {
        let items = arguments.targets.iter().chain(&arguments.links).map(|item| item.value.as_str());
        let values = items.chain(given["id"].as_str()).filter(|value| value.len() <= TRACED_BYTES).map(Self::of);
        let amounts = arguments.amounts.iter().filter_map(|amount| Some(Self::Amount(amount.value?.to_string())));
        let mut seen = HashSet::new();
        amounts.chain(values).filter(|value| seen.insert(value.clone())).take(TRACED).collect()
    }

    fn of(value: &str) -> Self {
        let is_address = !value.contains(char::is_whitespace)
            && murre_policy::mail_address(value).is_none()
            && links_in(value).first().is_some_and(|link| value.starts_with(link));
        if is_address { Sought::Address(value.into()) } else { Sought::Value(value.into()) }
    }
}

impl Traces {
    pub fn of(&self, value: &str) -> Option<&Provenance> {
        self.0.get(&Sought::of(value))
    }
}
