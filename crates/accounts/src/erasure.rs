//! Deleting an account with all that it owns. One transaction shuts it out for good, and its rows go after that.

use std::time::Duration;

use murre_base::db::{Dialect, Tx};
use murre_base::{AccountId, Error, Result};
use murre_gate::accounts::{self, Account, another, find, revise_all};
use murre_gate::{Area, Context, Effect, Gate, Name, Operation, Spec, tokens};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Accounts;

const RESUME_EVERY: Duration = Duration::from_secs(60);
/// Of the statement that deletes an account, while its caller waits.
const TRIES: u32 = 3;

/// Deletes an account with all that it owns, its audit records too.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Delete {
    /// The account's id or name.
    id: String,
}

impl Operation<Accounts> for Delete {
    const SPEC: Spec = Spec::api("account/delete", Effect::Irreversible, Area::Admin);
    type Output = Account;

    async fn call(self, state: &Accounts, cx: &Context) -> Result<Account> {
        let gate = cx.gate().clone();
        let account = cx.commit(move |tx, me| another(tx, me, &self.id).and_then(|it| shut_out(&gate, tx, it))).await?;
        state.erase(&account.id).await.map(|()| account)
    }
}

/// Deletes your own account with all that it owns, its credits too.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Erase {
    /// The account's name, to show that you mean it.
    name: Name,
}

impl Operation<Accounts> for Erase {
    const SPEC: Spec = Spec::api("account/erase", Effect::Irreversible, Area::Account);
    type Output = Account;

    async fn call(self, state: &Accounts, cx: &Context) -> Result<Account> {
        let gate = cx.gate().clone();
        let me = cx.account().clone();
        // It is no commit of the operation's, which would keep its record in the account.
        let erasing = state.db.write(move |tx| match find(tx, me.as_str())? {
            account if account.name != self.name => Err(Error::invalid("`name` is not this account's")),
            account if account.admin => {
                Err(Error::conflict("an admin cannot erase their own account").hint("ask another admin"))
            }
            account => shut_out(&gate, tx, account),
        });
        let account = erasing.await?;
        state.erase(&account.id).await.map(|()| account)
    }
}

fn shut_out(gate: &Gate, tx: &mut Tx, account: Account) -> Result<Account> {
    accounts::lock_several(tx)?;
    gate.end_shares(tx, &account.id)?;
    revise_all(tx)?;
    gate.jobs.forget(tx, &account.id)?;
    tokens::announce_voided(tx, &account.id);
    accounts::begin_erasing(&gate.key, tx, &account.id).map(|()| account)
}

impl Accounts {
    /// Finishes the erasures that a crash or a fault cut short. Runs until dropped.
    pub async fn keep_erasing(&self) {
        loop {
            let begun = self.db.read(accounts::being_erased);
            for account in begun.await.unwrap_or_default() {
                if let Err(error) = self.erase(&account).await {
                    tracing::warn!("an account's erasure is held up: {error}");
                }
            }
            tokio::time::sleep(RESUME_EVERY).await;
        }
    }

    /// On PostgreSQL one statement does it, since it locks only the account's own rows.
    async fn erase(&self, account: &AccountId) -> Result<()> {
        let db = self.db.of(account);
        if db.dialect() == Dialect::Sqlite {
            accounts::delete_owned(&db, account).await?;
        }
        for tries in 1.. {
            let jobs = self.jobs.clone();
            let account = account.clone();
            let deleting = db.write(move |tx| {
                accounts::delete(tx, &account)?;
                jobs.forget(tx, &account)
            });
            match deleting.await {
                // Work that holds one of its rows and then adds another, as sealing does, can deadlock with this.
                Err(error) if error.is_outage() && tries < TRIES => {}
                Err(error) => return Err(error),
                Ok(()) => break,
            }
        }
        db.write(revise_all).await
    }
}
