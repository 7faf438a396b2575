//! Sharing an admin's servers, agents and skills: whom each is meant for, and who holds it.
//!
//! Every change ends in [`settle`], which makes what one account holds match what is meant for it. What a thing is,
//! and what goes when it is taken back, is its [`Keeper`]'s to say.

mod audience;
mod holders;

use std::collections::BTreeMap;

use murre_base::db::{Conn, Tx};
use murre_base::text::quote;
use murre_base::{AccountId, Error, Result};
use murre_policy::Name;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use audience::{Audience, audience, names_shared_by};
pub use holders::{Holding, Sharer, held_by, holdings, sharer_of};

use crate::{accounts, groups};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ShareKind")]
pub enum Kind {
    Server,
    Agent,
    Skill,
}
murre_base::stored_as_word!(Kind);

/// The feature that keeps one kind of thing. The `account` is locked in each call that changes it.
pub trait Keeper: Send + Sync {
    fn kind(&self) -> Kind;

    /// Refuses a name that the owner has nothing of its own by, or nothing that can be shared.
    fn check_shareable(&self, conn: &mut Conn, owner: &AccountId, name: &str) -> Result<()>;

    /// Why the account cannot take one of this name, such as that it has its own.
    fn obstacle(&self, conn: &mut Conn, account: &AccountId, name: &str) -> Result<Option<String>>;

    fn give(&self, tx: &mut Tx, owner: &AccountId, account: &AccountId, name: &str) -> Result<()>;

    /// With all that named it, so that nothing passes to a later one of that name.
    fn take_back(&self, tx: &mut Tx, account: &AccountId, name: &str) -> Result<()>;
}

/// How one thing is shared.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Sharing {
    pub kind: Kind,
    pub name: String,
    /// The accounts that are named one by one.
    pub accounts: Vec<Name>,
    pub groups: Vec<Name>,
    /// The accounts that have it.
    pub shared_with: Vec<Name>,
    /// The accounts that it is meant for, and that do not have it.
    pub lacking: Vec<Lacking>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Lacking {
    pub account: Name,
    pub reason: String,
}

/// Replaces each list that is given, and says how the thing is then shared.
pub fn change(
    tx: &mut Tx,
    keeper: &dyn Keeper,
    (owner, name): (&AccountId, &str),
    accounts: Option<Vec<String>>,
    groups: Option<Vec<Name>>,
) -> Result<Sharing> {
    accounts::lock_several(tx)?;
    let wanted = audience(tx, owner, keeper.kind(), name)?.with(tx, accounts, groups)?;
    set(tx, keeper, owner, name, &wanted)?;
    report(tx, keeper, owner, name)
}

/// Sets whom one of the owner's own things is shared with.
pub fn set(tx: &mut Tx, keeper: &dyn Keeper, owner: &AccountId, name: &str, wanted: &Audience) -> Result<()> {
    accounts::lock_several(tx)?;
    accounts::lock(tx, owner)?;
    keeper.check_shareable(tx, owner, name)?;
    replace(tx, keeper, owner, name, wanted)
}

fn replace(tx: &mut Tx, keeper: &dyn Keeper, owner: &AccountId, name: &str, wanted: &Audience) -> Result<()> {
    let kind = keeper.kind();
    audience::replace(tx, owner, kind, name, wanted)?;
    // The owner's calls to a server are shown to admins while it is shared.
    accounts::revise(tx, owner)?;
    let mut concerned = reached(tx, owner, wanted)?;
    concerned.extend(holders::of(tx, owner, kind, name)?.into_iter().map(|(id, _)| (id.to_string(), id)));
    concerned.values().try_for_each(|account| settle(tx, keeper, account, Some(name)))
}

/// For a thing that is being deleted. A later one of its name is shared with nobody.
pub fn end(tx: &mut Tx, keeper: &dyn Keeper, owner: &AccountId, name: &str) -> Result<()> {
    if !names_shared_by(tx, owner, keeper.kind())?.iter().any(|shared| shared == name) {
        return Ok(());
    }
    accounts::lock_several(tx)?;
    replace(tx, keeper, owner, name, &Audience::default())
}

/// Takes back what is no longer meant for the account, and gives it what is: under one `name`, or under all.
pub fn settle(tx: &mut Tx, keeper: &dyn Keeper, account: &AccountId, name: Option<&str>) -> Result<()> {
    accounts::lock(tx, account)?;
    let kind = keeper.kind();
    let offered = audience::offered_to(tx, account, kind, name)?;
    for (name, sharer) in held_by(tx, account, kind, name)? {
        if !offered.contains(&(name.clone(), sharer.id)) {
            take_back(tx, keeper, account, &name)?;
        }
    }
    for (name, owner) in offered {
        if obstacle(tx, keeper, account, &name)?.is_none() {
            keeper.give(tx, &owner, account, &name)?;
            holders::add(tx, account, kind, &name, &owner)?;
        }
    }
    Ok(())
}

/// Frees the name, if a share has it. That is for the account's own thing, when it comes back from the trash.
pub fn take_back(tx: &mut Tx, keeper: &dyn Keeper, account: &AccountId, name: &str) -> Result<()> {
    if holders::remove(tx, account, keeper.kind(), name)? { keeper.take_back(tx, account, name) } else { Ok(()) }
}

/// An account gives up what was shared with it by name. What a group gives it would come straight back.
pub fn decline(tx: &mut Tx, keeper: &dyn Keeper, account: &AccountId, name: &str) -> Result<()> {
    let kind = keeper.kind();
    let Some(sharer) = sharer_of(tx, account, kind, name)? else { return Ok(()) };
    for group in audience(tx, &sharer.id, kind, name)?.groups {
        if groups::has(tx, &group, account)? {
            let message = format!("{} shares the {kind} {} with the group {}", sharer.name, quote(name), quote(&group));
            return Err(Error::forbidden(message).hint("turn it off instead"));
        }
    }
    audience::leave(tx, &sharer.id, kind, name, account)?;
    take_back(tx, keeper, account, name)
}

/// Notes for each account that has the thing that what its prompts say of it has changed.
pub fn revise_holders(tx: &mut Tx, owner: &AccountId, kind: Kind, name: &str) -> Result<()> {
    let mut all = holders::of(tx, owner, kind, name)?;
    all.sort_by(|(one, _), (other, _)| one.as_str().cmp(other.as_str()));
    all.iter().try_for_each(|(account, _)| accounts::revise(tx, account))
}

/// Refuses a change to what another account shares with this one.
pub fn check_own(conn: &mut Conn, account: &AccountId, kind: Kind, name: &str) -> Result<()> {
    sharer_of(conn, account, kind, name)?.map_or(Ok(()), |sharer| {
        Err(Error::forbidden(format!("{kind} {} is shared by {}, who alone can change it", quote(name), sharer.name))
            .hint("make a copy under another name"))
    })
}

/// Whom a thing is shared with, who has it, and who lacks it and why.
pub fn report(conn: &mut Conn, keeper: &dyn Keeper, owner: &AccountId, name: &str) -> Result<Sharing> {
    let kind = keeper.kind();
    let wanted = audience(conn, owner, kind, name)?;
    let mut without = reached(conn, owner, &wanted)?;
    let mut shared_with = Vec::new();
    for (id, holder) in holders::of(conn, owner, kind, name)? {
        without.remove(id.as_str());
        shared_with.push(holder);
    }
    let mut lacking = Vec::new();
    for account in without.values() {
        let reason = obstacle(conn, keeper, account, name)?;
        let reason = reason.unwrap_or_else(|| "its name was taken until lately; share it again".into());
        lacking.push(Lacking { account: accounts::find(conn, account.as_str())?.name, reason });
    }
    let accounts = audience::named(conn, owner, kind, name)?.into_iter().map(|(_, name)| name).collect();
    Ok(Sharing { kind, name: name.into(), accounts, groups: wanted.groups, shared_with, lacking })
}

fn obstacle(conn: &mut Conn, keeper: &dyn Keeper, account: &AccountId, name: &str) -> Result<Option<String>> {
    match sharer_of(conn, account, keeper.kind(), name)? {
        Some(sharer) => Ok(Some(format!("it has {}'s {} of that name", sharer.name, keeper.kind()))),
        None => keeper.obstacle(conn, account, name),
    }
}

/// By their ids, which is the order that accounts are locked in.
fn reached(conn: &mut Conn, owner: &AccountId, audience: &Audience) -> Result<BTreeMap<String, AccountId>> {
    let mut all = audience.accounts.clone();
    for group in &audience.groups {
        all.extend(groups::members(conn, group)?);
    }
    Ok(all.into_iter().filter(|account| account != owner).map(|account| (account.to_string(), account)).collect())
}
