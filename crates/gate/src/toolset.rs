//! Each account's granted tools, kept in memory until its revision changes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use murre_base::db::Conn;
use murre_base::{AccountId, Result};

use crate::accounts::Cache;
use crate::oversight::Oversight;
use crate::{Area, Tool, ToolSource, Unfrozen};

/// One account's granted tools, in a stable order.
pub(crate) struct Toolset {
    pub tools: Vec<Arc<Tool>>,
    pub unfrozen: Vec<Unfrozen>,
    pub oversight: Arc<Oversight>,
    /// Names hold a slash and aliases none, so they share one map.
    places: HashMap<String, usize>,
    groups: HashSet<String>,
}

impl Toolset {
    pub fn get(&self, name_or_alias: &str) -> Option<&Arc<Tool>> {
        self.tools.get(*self.places.get(name_or_alias)?)
    }

    /// Whether a server has the name of this service. Scopes and agents that name it then mean the server alone.
    pub fn displaces(&self, built_in: &Tool) -> bool {
        built_in.area == Area::Service && self.groups.contains(built_in.group())
    }
}

pub(crate) struct Toolsets {
    sources: Vec<Arc<dyn ToolSource>>,
    cached: Cache<(), Arc<Toolset>>,
}

impl Toolsets {
    pub fn new(sources: Vec<Arc<dyn ToolSource>>) -> Self {
        Self { sources, cached: Cache::default() }
    }

    pub fn sources(&self) -> &[Arc<dyn ToolSource>] {
        &self.sources
    }

    pub fn now(&self, conn: &mut Conn, account: &AccountId) -> Result<Arc<Toolset>> {
        let revision = crate::accounts::revision(conn, account)?;
        self.at(conn, account, revision)
    }

    /// The one that was read last, which may be out of date.
    pub fn latest(&self, account: &AccountId) -> Option<Arc<Toolset>> {
        self.cached.latest(account, ())
    }

    pub fn at(&self, conn: &mut Conn, account: &AccountId, revision: i64) -> Result<Arc<Toolset>> {
        self.cached.at((account, revision), (), || self.read(conn, account).map(Arc::new))
    }

    fn read(&self, conn: &mut Conn, account: &AccountId) -> Result<Toolset> {
        let mut granted = Vec::new();
        let mut unfrozen = Vec::new();
        let mut of_admins = Vec::new();
        let mut shared = Vec::new();
        let mut taken = HashSet::new();
        for source in &self.sources {
            let offer = source.tools(conn, account)?;
            granted.extend(offer.granted);
            unfrozen.extend(offer.unfrozen);
            of_admins.extend(offer.of_admins);
            shared.extend(offer.shared);
        }
        granted.retain(|tool| taken.insert(tool.name.clone()) && taken.insert(tool.alias.clone()));
        let tools: Vec<_> = granted.into_iter().map(|tool| Arc::new(Tool::granted(tool).shared_if(&shared))).collect();
        let names = |(place, tool): (usize, &Arc<Tool>)| [(tool.name.clone(), place), (tool.alias.clone(), place)];
        let places = tools.iter().enumerate().flat_map(names).collect();
        let groups = tools.iter().map(|tool| tool.group().to_owned()).collect();
        let oversight = Arc::new(Oversight::read(conn, account, of_admins)?);
        Ok(Toolset { places, groups, tools, unfrozen, oversight })
    }
}
