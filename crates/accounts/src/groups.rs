//! The `group` operations: who is in which group, and what is shared with whom.

use murre_base::db::{Conn, Tx};
use murre_base::{AccountId, Error, Result};
use murre_gate::groups::{self, EVERYONE, Given};
use murre_gate::shares::{Kind, Sharing};
use murre_gate::{Area, Context, Effect, Name, Operation, Operations, Spec, accounts};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Accounts;

/// Limit: Accounts that are added to a group, or removed from it, at once.
const ACCOUNTS: usize = 10_000;

pub fn operations() -> Operations<Accounts> {
    Operations::default().with::<List>().with::<Add>().with::<Remove>().with::<ListShares>()
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Group {
    pub name: Name,
    pub members: Vec<Name>,
    /// Those of them whom the identity provider has put in it, at their last sign-in.
    pub from_provider: Vec<Name>,
}

impl Group {
    fn empty(name: Name) -> Self {
        Self { name, members: Vec::new(), from_provider: Vec::new() }
    }

    fn named(conn: &mut Conn, name: Name) -> Result<Self> {
        Ok(Self::all(conn, Some(&*name))?.pop().unwrap_or_else(|| Self::empty(name)))
    }

    fn all(conn: &mut Conn, name: Option<&str>) -> Result<Vec<Self>> {
        let memberships = groups::memberships(conn, name)?;
        let mut all = Vec::new();
        for of_one in memberships.chunk_by(|one, next| one.group == next.group) {
            let mut group = Self::empty(of_one[0].group.clone());
            for membership in of_one {
                group.members.push(membership.account_name.clone());
                if membership.given == Given::Provider {
                    group.from_provider.push(membership.account_name.clone());
                }
            }
            group.members.dedup();
            all.push(group);
        }
        Ok(all)
    }
}

/// Lists the groups that anyone is in. Every account is also in `everyone`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {}

#[derive(Serialize, JsonSchema)]
pub struct Groups {
    pub groups: Vec<Group>,
}

impl Operation<Accounts> for List {
    const SPEC: Spec = Spec::api("group/list", Effect::Read, Area::Admin);
    type Output = Groups;

    async fn call(self, _: &Accounts, cx: &Context) -> Result<Groups> {
        cx.read(|conn, _| Ok(Groups { groups: Group::all(conn, None)? })).await
    }
}

/// Puts accounts in a group, which need not exist yet. They get what is shared with it at once.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Add {
    /// The group's. Case counts.
    name: Name,
    /// By id or name.
    accounts: Vec<String>,
}

impl Operation<Accounts> for Add {
    const SPEC: Spec = Spec::api("group/add", Effect::Local, Area::Admin);
    type Output = Group;

    async fn call(self, _: &Accounts, cx: &Context) -> Result<Group> {
        let gate = cx.gate().clone();
        cx.commit(move |tx, _| {
            for account in begin_change(tx, &self.name, &self.accounts)? {
                let mut given = groups::given_to(tx, &account, Given::Admin)?;
                if !given.contains(&self.name) {
                    given.push(self.name.clone());
                    gate.set_groups(tx, &account, Given::Admin, &given)?;
                }
            }
            Group::named(tx, self.name)
        })
        .await
    }
}

/// Takes accounts out of a group, and so takes what it gave them. One that the identity provider still has in it
/// comes back at its next sign-in.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Remove {
    /// The group's.
    name: Name,
    /// By id or name.
    accounts: Vec<String>,
}

impl Operation<Accounts> for Remove {
    const SPEC: Spec = Spec::api("group/remove", Effect::Local, Area::Admin);
    type Output = Group;

    async fn call(self, _: &Accounts, cx: &Context) -> Result<Group> {
        let gate = cx.gate().clone();
        cx.commit(move |tx, _| {
            for account in begin_change(tx, &self.name, &self.accounts)? {
                if !groups::has(tx, &self.name, &account)? {
                    let outsider = accounts::find(tx, account.as_str())?.name;
                    return Err(Error::missing("member of this group", outsider).hint("`murre group list` shows them"));
                }
                for giver in [Given::Admin, Given::Provider] {
                    let mut given = groups::given_to(tx, &account, giver)?;
                    given.retain(|group| *group != self.name);
                    gate.set_groups(tx, &account, giver, &given)?;
                }
            }
            Group::named(tx, self.name)
        })
        .await
    }
}

/// Returns each account once, in the order that they are locked in.
fn begin_change(tx: &mut Tx, group: &str, named: &[String]) -> Result<Vec<AccountId>> {
    if group == EVERYONE {
        return Err(Error::invalid("every account is in the group \"everyone\", always").hint("give another `name`"));
    } else if !(1..=ACCOUNTS).contains(&named.len()) {
        return Err(Error::invalid("`accounts` has 1 to 10,000 entries"));
    }
    accounts::lock_several(tx)?;
    let mut found = named.iter().map(|account| Ok(accounts::find(tx, account)?.id)).collect::<Result<Vec<_>>>()?;
    found.sort_by(|one, other| one.as_str().cmp(other.as_str()));
    found.dedup();
    Ok(found)
}

/// Lists what you share: with whom, who has it, and who lacks it and why.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListShares {
    /// Only servers, agents or skills.
    pub kind: Option<Kind>,
    /// Only what has this name.
    pub name: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Shares {
    pub shares: Vec<Sharing>,
}

impl Operation<Accounts> for ListShares {
    const SPEC: Spec = Spec::api("group/shares", Effect::Read, Area::Admin);
    type Output = Shares;

    async fn call(self, _: &Accounts, cx: &Context) -> Result<Shares> {
        let gate = cx.gate().clone();
        cx.read(move |conn, owner| Ok(Shares { shares: gate.shared_by(conn, owner, self.kind, self.name.as_deref())? }))
            .await
    }
}
