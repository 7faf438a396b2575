//! Full-text search. Text is split into words here, so that both databases find the same things.

mod query;
mod ranking;
mod words;

use std::cmp::Reverse;
use std::collections::BTreeSet;

pub use query::Query;
pub use ranking::{Found, Indexed, rank};
pub use words::{without_accents, words};

use crate::db::{Conn, Db, Dialect, Tx};
use crate::{AccountId, Result};
use query::Term;

/// Of one text's distinct words. PostgreSQL refuses more than a megabyte.
const INDEXED_BYTES: usize = 600_000;

/// Each commit that adds to SQLite's index costs it a new segment, and later a merge. So short texts wait in a plain
/// table, which a search reads whole, until there are this many, or one has this many bytes of words.
const NEW: (u32, usize) = (256, 4096);
/// They are counted at every id that this divides.
const COUNT_EVERY: i64 = 64;

/// The index of one table's texts, by their `SERIAL` ids. A migration makes it with
/// `CREATE SEARCH INDEX name ON table;`. A row that is deleted leaves the index by itself.
#[derive(Clone, Copy)]
pub struct Index(pub &'static str);

/// A text's distinct words, each after a space.
pub struct Words(String);

impl Words {
    /// For a long text, call it on the pool.
    pub fn of(text: &str) -> Self {
        let mut seen = BTreeSet::new();
        let mut line = String::new();
        words::each_term(text, |word| {
            if line.len() < INDEXED_BYTES && !seen.contains(&word) {
                line.extend([" ", &word]);
                seen.insert(word);
            }
        });
        Self(line)
    }
}

impl Index {
    pub fn add(&self, tx: &mut Tx, id: i64, account: &AccountId, text: &str) -> Result<()> {
        self.add_words(tx, id, account, &Words::of(text))
    }

    pub fn add_words(&self, tx: &mut Tx, id: i64, account: &AccountId, words: &Words) -> Result<()> {
        let line = account_word(account) + &words.0;
        let name = self.0;
        if tx.dialect() == Dialect::Postgres {
            let sql = format!("INSERT INTO {name} VALUES ($1, array_to_tsvector(string_to_array($2, ' ')))");
            return tx.send(&sql, &[&id, &line]);
        }
        tx.send(&format!("INSERT INTO {name}_new VALUES ($1, $2)"), &[&id, &line])?;
        let is_full =
            id % COUNT_EVERY == 0 && tx.one::<u32>(&format!("SELECT COUNT(*) FROM {name}_new"), &[])? >= NEW.0;
        if is_full || line.len() >= NEW.1 {
            tx.execute(&format!("INSERT INTO {name} (rowid, words) SELECT id, words FROM {name}_new"), &[])?;
            tx.execute(&format!("DELETE FROM {name}_new"), &[])?;
        }
        Ok(())
    }

    /// For a text that is about to be added anew.
    pub fn remove(&self, tx: &mut Tx, id: i64) -> Result<()> {
        if tx.dialect() == Dialect::Sqlite {
            tx.execute(&format!("DELETE FROM {}_new WHERE id = $1", self.0), &[&id])?;
        }
        tx.execute(&format!("DELETE FROM {} WHERE rowid = $1", self.0), &[&id]).map(drop)
    }

    /// The ids under `before` of the account's texts that hold every word, newest first.
    pub fn find(
        &self,
        conn: &mut Conn,
        account: &AccountId,
        query: &Query,
        before: i64,
        most: u32,
    ) -> Result<Vec<i64>> {
        self.holding(conn, account, &query.words, before, most)
    }

    fn holding(
        &self,
        conn: &mut Conn,
        account: &AccountId,
        terms: &[Term],
        before: i64,
        most: u32,
    ) -> Result<Vec<i64>> {
        // Without the `+ 0`, PostgreSQL walks the primary key through every row in search of a rare word.
        let (quote, star, [and, or], matches, id) = match conn.dialect() {
            Dialect::Sqlite => ('"', "*", [" AND ", " OR "], format!("{} MATCH $1", self.0), "rowid"),
            Dialect::Postgres => ('\'', ":*", [" & ", " | "], "words @@ $1::text::tsquery".into(), "rowid + 0"),
        };
        let mut expression = format!("{quote}{}{quote}", account_word(account));
        for Term { forms, prefix, .. } in terms {
            let is_apart = |form: &&String| prefix.as_ref().is_none_or(|prefix| !form.starts_with(prefix.as_str()));
            let forms = forms.iter().filter(is_apart).map(|form| format!("{quote}{form}{quote}"));
            let prefix = prefix.iter().map(|prefix| format!("{quote}{prefix}{quote}{star}"));
            expression += &format!("{and}({})", forms.chain(prefix).collect::<Vec<_>>().join(or));
        }
        let sql = format!("SELECT rowid FROM {} WHERE {matches} AND {id} < $2 ORDER BY {id} DESC LIMIT $3", self.0);
        let mut found = conn.all(&sql, &[&expression, &before, &most])?;
        if conn.dialect() == Dialect::Sqlite {
            let sql = format!("SELECT id, words FROM {}_new WHERE id < $1 AND instr(words || ' ', $2) = 1", self.0);
            conn.each(&sql, &[&before, &(account_word(account) + " ")], |(id, line): (i64, String)| {
                let is_there = |term: &Term| line.split(' ').any(|word| term.finds(word));
                found.extend(terms.iter().all(is_there).then_some(id));
            })?;
            found.sort_by_key(|id| Reverse(*id));
            found.truncate(most as usize);
        }
        Ok(found)
    }
}

/// SQLite's indexes only mark a text as deleted, and keep its words until they are merged. This merges those that have
/// such a mark, a little in each transaction.
pub async fn drop_deleted_words(db: &Db) -> Result<()> {
    /// FTS5 stores its pages of marks from this id on.
    const MARKS: i64 = 1 << 53;
    const PAGES_A_STEP: i64 = 64;
    if db.dialect() == Dialect::Postgres {
        return Ok(());
    }
    let sql = "SELECT name FROM sqlite_schema WHERE sql LIKE 'CREATE VIRTUAL TABLE%'";
    for name in db.read(move |conn| conn.all::<String>(sql, &[])).await? {
        // A negative number begins a merge of everything, and a positive one goes on with it.
        for pages in std::iter::once(-PAGES_A_STEP).chain(std::iter::repeat(PAGES_A_STEP)) {
            let name = name.clone();
            let merging = db.write(move |tx| {
                if tx.get::<i64>(&format!("SELECT id FROM {name}_data WHERE id >= $1 LIMIT 1"), &[&MARKS])?.is_none() {
                    return Ok(false);
                }
                let before: i64 = tx.one("SELECT total_changes()", &[])?;
                tx.execute(&format!("INSERT INTO {name} ({name}, rank) VALUES ('merge', $1)"), &[&pages])?;
                // The command itself counts as one change.
                Ok(tx.one::<i64>("SELECT total_changes()", &[])? > before + 1)
            });
            if !merging.await? {
                break;
            }
        }
    }
    Ok(())
}

/// A word that no text can hold, since `§` is no letter. It keeps a search to one account inside the index.
fn account_word(account: &AccountId) -> String {
    format!("§{}", account.as_str().replace('_', ""))
}
