//! What concerns every kind of shared thing at once: an account's groups, and all that an admin shares.

use murre_base::db::{Conn, Tx};
use murre_base::{AccountId, Result};
use murre_identity::groups::{self, Given};
use murre_identity::shares::{self, Audience, Keeper, Kind, Sharing};

use crate::{Gate, Name, accounts};

impl Gate {
    /// Replaces the memberships that this giver gave, and brings the account's shares up to date.
    /// A new account needs it too, to get what is shared with everyone.
    pub fn set_groups(&self, tx: &mut Tx, account: &AccountId, given: Given, names: &[Name]) -> Result<()> {
        accounts::lock_several(tx)?;
        accounts::lock(tx, account)?;
        groups::replace(tx, account, given, names)?;
        // Its caps go by its groups.
        accounts::revise(tx, account)?;
        self.keepers().try_for_each(|keeper| shares::settle(tx, keeper, account, None))
    }

    /// Sets whom one of the owner's things is shared with. It refuses a name that is not the owner's own.
    pub fn share(&self, tx: &mut Tx, owner: &AccountId, kind: Kind, name: &str, audience: &Audience) -> Result<()> {
        let mut keepers = self.keepers().filter(|keeper| keeper.kind() == kind);
        keepers.try_for_each(|keeper| shares::set(tx, keeper, owner, name, audience))
    }

    /// Takes back all that an account shares, before it is erased.
    pub fn end_shares(&self, tx: &mut Tx, owner: &AccountId) -> Result<()> {
        for keeper in self.keepers() {
            for name in shares::names_shared_by(tx, owner, keeper.kind())? {
                shares::end(tx, keeper, owner, &name)?;
            }
        }
        Ok(())
    }

    /// All that the owner shares, or what is of one `kind` or has one `name`.
    pub fn shared_by(
        &self,
        conn: &mut Conn,
        owner: &AccountId,
        kind: Option<Kind>,
        name: Option<&str>,
    ) -> Result<Vec<Sharing>> {
        let mut all = Vec::new();
        for keeper in self.keepers().filter(|keeper| kind.is_none_or(|kind| kind == keeper.kind())) {
            for shared in shares::names_shared_by(conn, owner, keeper.kind())? {
                if name.is_none_or(|name| name == shared) {
                    all.push(shares::report(conn, keeper, owner, &shared)?);
                }
            }
        }
        Ok(all)
    }

    fn keepers(&self) -> impl Iterator<Item = &dyn Keeper> {
        self.0.lookups.keepers.iter().map(|keeper| &**keeper as &dyn Keeper)
    }
}
