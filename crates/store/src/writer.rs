//! Changing an account's rows, and keeping what each change replaced.

use std::fmt::Display;
use std::ops::{Deref, DerefMut};

use murre_base::db::{FromRow, Param, Tx};
use murre_base::{AccountId, Error, Result};

use crate::changes::{CHANGES, ENTRIES};
use crate::reader::{Access, with_account};
use crate::snapshot::Cell;
use crate::{Author, Reader, Snapshot, Table, bounds, quota};

/// Values, each after its column's name.
pub type Columns<'p> = [(&'p str, &'p dyn Param)];

/// All that is written through one is one change. Lock the account before writing to a tracked table.
pub struct Writer<'a, 'c> {
    reader: Reader<'a, 'c>,
    author: Author,
    /// Once it has written to a tracked table.
    change: Option<i64>,
    /// It has added or edited a row, and not only deleted or undone. An addition counts, since the trash would keep it.
    needs_room: bool,
}

impl<'a, 'c> Writer<'a, 'c> {
    pub fn new(tx: &'a mut Tx<'c>, account: &'a AccountId, author: Author) -> Self {
        Self { reader: Reader::in_transaction(tx, account), author, change: None, needs_room: false }
    }

    /// For calling another feature's functions.
    pub fn tx(&mut self) -> &mut Tx<'c> {
        match &mut self.reader.access {
            Access::Writing(tx) => tx,
            Access::Reading(_) => unreachable!("a writer is made from a transaction"),
        }
    }

    /// Calls another feature's function for this account.
    pub fn apply<T>(&mut self, change: impl FnOnce(&mut Tx, &AccountId) -> Result<T>) -> Result<T> {
        let account = self.account();
        change(self.tx(), account)
    }

    /// As [`get`](Reader::get), and keeps others from changing the row until the transaction ends.
    pub fn lock<T: FromRow>(&mut self, table: &Table, columns: &str, key: &(impl Param + Display)) -> Result<T> {
        self.by_key(table, columns, key, "FOR UPDATE")
    }

    /// Refuses more than `most` rows, once there are `more` than now.
    pub fn check_room(&mut self, table: &Table, most: u32, more: u32) -> Result<()> {
        if !self.has_room(table, most, more)? {
            return Err(
                Error::invalid(format!("an account has at most {most} {}s", table.noun)).hint("delete some first")
            );
        }
        Ok(())
    }

    pub fn has_room(&mut self, table: &Table, most: u32, more: u32) -> Result<bool> {
        most.checked_sub(more).map_or(Ok(false), |left| bounds::holds_at_most(self, table, left))
    }

    /// Refuses an edit of another version than the stored one. With no `seen`, any will do.
    pub fn check_version(&mut self, table: &Table, key: &dyn Param, seen: Option<i64>) -> Result<()> {
        match seen {
            Some(seen) if seen != self.version(table, key)? => {
                Err(Error::conflict(format!("the {} has been changed since you read it", table.noun))
                    .hint("read it again, and make your edit to that `version`"))
            }
            _ => Ok(()),
        }
    }

    /// Call it last. It lets through what has only deleted or undone.
    pub fn check_quota(&mut self, quota: u64) -> Result<()> {
        if self.needs_room { quota::check_history(self, quota) } else { Ok(()) }
    }

    /// Returns the new row's id.
    pub fn insert(&mut self, table: &Table, columns: &Columns) -> Result<i64> {
        if table.tracked.is_empty() {
            let (sql, params) = self.insertion(table, columns);
            return self.tx().insert(&sql, &params);
        }
        let version = self.change_id()?;
        let columns = [columns, &[("version", &version)]].concat();
        self.needs_room = true;
        let (sql, params) = self.insertion(table, &columns);
        let id = self.tx().insert(&sql, &params)?;
        self.record(table, &id, None, Some((version, &columns))).map(|()| id)
    }

    /// For a table that does not number its rows. If it is tracked, the key is the first column.
    pub fn add(&mut self, table: &Table, columns: &Columns) -> Result<()> {
        let Some((_, key)) = columns.first().filter(|_| !table.tracked.is_empty()) else {
            return self.add_row(table, columns);
        };
        let version = self.change_id()?;
        let columns = [columns, &[("version", &version)]].concat();
        self.needs_room = true;
        self.add_row(table, &columns)?;
        self.record(table, *key, None, Some((version, &columns)))
    }

    /// False if the account has no such row. What changes no tracked column is no change, and keeps the version.
    pub fn update(&mut self, table: &Table, key: &dyn Param, columns: &Columns) -> Result<bool> {
        if !columns.iter().any(|(name, _)| table.tracked.contains(name)) {
            return self.update_row(table, key, columns);
        }
        let Some(old) = Snapshot::of(self, table, key)? else { return Ok(false) };
        let is_kept = |(name, value): &(&str, &dyn Param)| {
            old.0.get(*name).is_none_or(|had| Cell::of(*value).is_ok_and(|new| new == *had))
        };
        if columns.iter().all(is_kept) {
            return self.update_row(table, key, columns);
        }
        let version = self.change_id()?;
        let columns = [columns, &[("version", &version)]].concat();
        self.needs_room = true;
        self.record(table, key, Some(&old), Some((version, &columns)))?;
        self.update_row(table, key, &columns)
    }

    /// Deletes every row with this key. False if the account has none. A tracked one goes to the trash.
    pub fn delete(&mut self, table: &Table, key: &dyn Param) -> Result<bool> {
        if !table.tracked.is_empty() {
            let Some(old) = Snapshot::of(self, table, key)? else { return Ok(false) };
            self.record(table, key, Some(&old), None)?;
        }
        self.delete_row(table, key)
    }

    /// For a table that keeps no history.
    pub fn delete_where(&mut self, table: &Table, condition: &str, params: &[&dyn Param]) -> Result<()> {
        if !table.tracked.is_empty() {
            return Err(Error::internal(format!("each deleted {} must go to the trash", table.noun)));
        }
        let sql = format!("DELETE FROM {} WHERE {} AND {condition}", table.name, table.scope);
        let params = with_account(self.account(), params);
        self.tx().execute(&sql, &params).map(drop)
    }

    /// For a change that takes several transactions. Each later one begins with [`resume`](Self::resume).
    pub fn open_change(&mut self) -> Result<i64> {
        let change = self.change_id()?;
        self.needs_room = true;
        self.update_row(&CHANGES, &change, &[("is_open", &true)]).map(|_| change)
    }

    pub fn resume(&mut self, change: i64) {
        self.change = Some(change);
    }

    /// One that has touched nothing is dropped.
    pub fn close_change(&mut self, change: i64) -> Result<()> {
        if self.find::<i64>(&ENTRIES, "id", "WHERE change_id = $2 LIMIT 1", &[&change])?.is_none() {
            return self.delete_row(&CHANGES, &change).map(drop);
        }
        self.update_row(&CHANGES, &change, &[("is_open", &false)]).map(drop)
    }

    pub(crate) fn change_id(&mut self) -> Result<i64> {
        if let Some(change) = self.change {
            return Ok(change);
        }
        let Author { operation, caller, agent, run, thread, root } = self.author.clone();
        let time = self.now();
        let columns: &Columns = &[
            ("time", &time),
            ("operation", &operation),
            ("caller", &caller),
            ("agent", &agent),
            ("run", &run),
            ("thread", &thread),
            ("root", &root),
        ];
        let change = self.insert(&CHANGES, columns)?;
        Ok(*self.change.insert(change))
    }

    /// Puts back a row of history, with the version that it had.
    pub(crate) fn put_back(
        &mut self,
        table: &Table,
        key: &dyn Param,
        from: Option<&Snapshot>,
        to: Option<&Snapshot>,
    ) -> Result<()> {
        let Some(to) = to else {
            self.record(table, key, from, None)?;
            return self.delete_row(table, key).map(drop);
        };
        // A later migration may have dropped a column.
        let is_there =
            |name: &str| table.tracked.contains(&name) || name == "version" || (name == table.key && from.is_none());
        let cells = to.0.iter().filter(|(name, _)| is_there(name));
        let columns: Vec<_> = cells.map(|(name, cell)| (name.as_str(), cell as &dyn Param)).collect();
        self.record(table, key, from, Some((to.get("version")?, &columns)))?;
        if from.is_some() { self.update_row(table, key, &columns).map(drop) } else { self.add_row(table, &columns) }
    }

    /// An item has one entry in a change, with the row as the change first found it.
    fn record(
        &mut self,
        table: &Table,
        key: &dyn Param,
        old: Option<&Snapshot>,
        new: Option<(i64, &Columns)>,
    ) -> Result<()> {
        if old.is_none() && new.is_some() {
            bounds::add_row(self, table)?;
        }
        let change = self.change_id()?;
        let item = Cell::of(key)?.to_text();
        let version = new.map(|(version, _)| version);
        let given = new.and_then(|(_, columns)| columns.iter().find(|(name, _)| Some(*name) == table.known_by));
        let name = match (given, table.known_by.zip(old)) {
            (Some((_, name)), _) => Cell::of(*name)?.to_text(),
            (None, Some((column, old))) => old.get(column)?,
            (None, None) => item.clone(),
        };
        let account = self.account();
        let sql = "UPDATE change_entries SET version = $4, name = $5 WHERE change_id = $1 AND kind = $2 AND item = $3";
        if self.tx().execute(sql, &[&change, &table.noun, &item, &version, &name])? == 0 {
            let old_row = old.map(serde_json::to_string).transpose()?;
            let bytes = old_row.as_ref().map_or(0, String::len) as i64;
            self.add_row(
                &ENTRIES,
                &[
                    ("change_id", &change),
                    ("kind", &table.noun),
                    ("item", &item),
                    ("name", &name),
                    ("version", &version),
                    ("bytes", &bytes),
                    ("old_row", &old_row),
                ],
            )?;
            quota::add(self, bytes)?;
        }
        let sql = match (old, version) {
            (Some(_), Some(_)) => return Ok(()),
            (None, _) => {
                "UPDATE change_entries SET in_trash = 0 WHERE account = $1 AND kind = $2 AND item = $3 AND in_trash + 0 = 1"
            }
            (Some(_), None) => {
                "UPDATE change_entries SET in_trash = 1 WHERE id = (
                     SELECT MAX(id) FROM change_entries WHERE account = $1 AND kind = $2 AND item = $3 AND bytes > 0)"
            }
        };
        self.tx().execute(sql, &[account, &table.noun, &item]).map(drop)
    }

    fn add_row(&mut self, table: &Table, columns: &Columns) -> Result<()> {
        let (sql, params) = self.insertion(table, columns);
        self.tx().execute(&sql, &params).map(drop)
    }

    pub(crate) fn update_row(&mut self, table: &Table, key: &dyn Param, columns: &Columns) -> Result<bool> {
        let sets: Vec<_> = (3..).zip(columns).map(|(place, (name, _))| format!("{name} = ${place}")).collect();
        let sql = format!("UPDATE {} SET {} WHERE {} AND {} = $2", table.name, sets.join(", "), table.scope, table.key);
        let values: Vec<_> = [key].into_iter().chain(columns.iter().map(|(_, value)| *value)).collect();
        let params = with_account(self.account(), &values);
        Ok(self.tx().execute(&sql, &params)? > 0)
    }

    pub(crate) fn delete_row(&mut self, table: &Table, key: &dyn Param) -> Result<bool> {
        let sql = format!("DELETE FROM {} WHERE {} AND {} = $2", table.name, table.scope, table.key);
        let account = self.account();
        Ok(self.tx().execute(&sql, &[account, key])? > 0)
    }

    fn insertion<'p>(&self, table: &Table, columns: &Columns<'p>) -> (String, Vec<&'p dyn Param>)
    where
        'a: 'p,
    {
        let account = table.has_account().then_some(("account", self.account() as &dyn Param));
        let (names, params): (Vec<_>, Vec<_>) = account.into_iter().chain(columns.iter().copied()).unzip();
        let places: Vec<_> = (1..=names.len()).map(|place| format!("${place}")).collect();
        (format!("INSERT INTO {} ({}) VALUES ({})", table.name, names.join(", "), places.join(", ")), params)
    }
}

impl<'a, 'c> Deref for Writer<'a, 'c> {
    type Target = Reader<'a, 'c>;

    fn deref(&self) -> &Self::Target {
        &self.reader
    }
}

impl DerefMut for Writer<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.reader
    }
}
