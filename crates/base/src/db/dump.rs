//! A whole database as lines of JSON, which either kind of database can be made from.
//!
//! The first line is the [`Heading`]. Each table then has an object, and a list for each of its rows, in which bytes
//! are `[BASE64]`. A search index is a table of ids and words. Encrypted attachments follow, an object
//! each. The last line is a keyed hash of all before it.

use std::borrow::Cow;
use std::io::{BufRead, Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{Dialect, Migration, Param, Row, Tx, Value, migrate};
use crate::secrets::Key;
use crate::{Error, Result, Time};

const FORMAT: u32 = 1;
/// Far above the largest row, which is a tool's result of 32 MiB with every character escaped.
const LINE_BYTES: u64 = 1 << 30;
/// How an [`Attachment`]'s line begins.
const ATTACHED: &[u8] = b"{\"attachment\":";
const ATTACHMENT_PLACE: &str = "part of the backup";

#[derive(Serialize, Deserialize)]
pub struct Heading {
    murre_backup: u32,
    pub made: Time,
    /// Tells a wrong key from a damaged file.
    key: String,
    migrations: Vec<(String, u32)>,
}

#[derive(Serialize, Deserialize)]
struct Table {
    table: String,
    columns: Vec<String>,
    is_index: bool,
    /// The highest `SERIAL` id that was ever given.
    serial: Option<i64>,
}

#[derive(Serialize, Deserialize)]
struct Attachment {
    attachment: String,
}

pub struct Writer<W> {
    key: Key,
    out: W,
    hash: Sha256,
    rows: u64,
}

impl<W: Write> Writer<W> {
    /// Writes the whole database. `known` is this release's migrations.
    pub fn begin(tx: &mut Tx, key: Key, known: &[Migration], out: W) -> Result<Self> {
        let migrations = tx.all("SELECT feature, version FROM migrations", &[])?;
        let heading = Heading { murre_backup: FORMAT, made: tx.now(), key: key.sign_now(&["backup"]), migrations };
        let mut writer = Self { key, out, hash: Sha256::new(), rows: 0 };
        writer.put(&json!(heading))?;
        for (name, indexed) in tables(&heading.among(known)?) {
            let Some((table, sql)) = describe(tx, name, indexed)? else { continue };
            writer.put(&json!(table))?;
            tx.run(&sql, &[], &mut |row| {
                writer.rows += 1;
                writer.put(&(0..table.columns.len()).map(|place| cell(row, place)).collect::<Result<_>>()?)
            })?;
        }
        Ok(writer)
    }

    /// Adds bytes, encrypted, that [`check`] hands back in the same order.
    pub fn attach(&mut self, bytes: &[u8]) -> Result<()> {
        let attachment = BASE64_STANDARD.encode(self.key.seal_bytes(ATTACHMENT_PLACE, bytes)?);
        self.put(&json!(Attachment { attachment }))
    }

    /// Returns how many rows it wrote.
    pub fn finish(mut self) -> Result<u64> {
        let seal = self.key.sign_now(&["backup", &hex::encode(self.hash.finalize())]);
        writeln!(self.out, "\"{seal}\"").and_then(|()| self.out.flush()).map_err(unwritten)?;
        Ok(self.rows)
    }

    fn put(&mut self, line: &serde_json::Value) -> Result<()> {
        let line = format!("{line}\n");
        self.hash.update(&line);
        self.out.write_all(line.as_bytes()).map_err(unwritten)
    }
}

/// Reads all of it, and refuses one that is not whole, not this key's, or from a newer release.
/// Until it returns, nothing says that the attachments are all there, or in their order.
pub fn check(
    key: &Key,
    known: &[Migration],
    input: impl BufRead,
    mut attached: impl FnMut(&[u8]) -> Result<()>,
) -> Result<Heading> {
    let open = |line: &[u8]| {
        let Attachment { attachment } = serde_json::from_slice(line).ok()?;
        key.open_bytes(ATTACHMENT_PLACE, &BASE64_STANDARD.decode(attachment).ok()?).ok()
    };
    let take =
        |line: &[u8]| if line.starts_with(ATTACHED) { attached(&open(line).ok_or_else(damaged)?) } else { Ok(()) };
    read(key, input, |heading| heading.among(known).map(drop), take)
}

/// Fills a database that has no tables, and migrates it to this release.
pub fn load(tx: &mut Tx, key: &Key, known: &[Migration], input: impl BufRead) -> Result<()> {
    let tx = std::cell::RefCell::new(tx);
    let mut insert = String::new();
    let make_tables = |heading: &Heading| migrate::run(&mut tx.borrow_mut(), &heading.among(known)?);
    read(key, input, make_tables, |line| {
        if line.starts_with(ATTACHED) {
            return Ok(());
        } else if line.starts_with(b"{") {
            return begin(&mut tx.borrow_mut(), serde_json::from_slice(line)?).map(|sql| insert = sql);
        }
        let cells: Vec<Cell> =
            serde_json::from_slice::<Vec<_>>(line)?.into_iter().map(Cell::of).collect::<Result<_>>()?;
        tx.borrow_mut().execute(&insert, &cells.iter().map(|cell| cell as _).collect::<Vec<_>>()).map(drop)
    })?;
    migrate::run(tx.into_inner(), known)
}

pub fn is_empty(tx: &mut Tx) -> Result<bool> {
    has_table(tx, "migrations").map(|has| !has)
}

pub(crate) fn has_table(tx: &mut Tx, name: &str) -> Result<bool> {
    columns(tx, name).map(|columns| !columns.is_empty())
}

/// Of PostgreSQL. A SQLite file is moved away.
pub fn drop_tables(tx: &mut Tx, known: &[Migration]) -> Result<()> {
    let names: Vec<_> = tables(known).into_iter().map(|(name, _)| name).chain(["migrations", "nodes"]).collect();
    tx.driver.script(&format!("DROP TABLE IF EXISTS {}", names.join(", ")))
}

fn read(
    key: &Key,
    mut input: impl BufRead,
    begin: impl FnOnce(&Heading) -> Result<()>,
    mut take: impl FnMut(&[u8]) -> Result<()>,
) -> Result<Heading> {
    let mut hash = Sha256::new();
    let mut line = Vec::new();
    let mut next = |line: &mut Vec<u8>, most| {
        line.clear();
        (&mut input)
            .take(most)
            .read_until(b'\n', line)
            .map_err(|error| Error::conflict(format!("it cannot be read: {error}")))
    };
    next(&mut line, 1 << 20)?;
    let heading: Heading = serde_json::from_slice(&line).map_err(|_| {
        Error::conflict("it is no backup of Murre's, or its first line is cut off")
            .hint("if it is compressed, unpack it first")
    })?;
    if heading.murre_backup != FORMAT {
        return Err(newer());
    } else if heading.key != key.sign_now(&["backup"]) {
        return Err(Error::conflict("it was made with another key").hint("give the secret.key of that time with --key"));
    }
    begin(&heading)?;
    loop {
        hash.update(&line);
        if next(&mut line, LINE_BYTES)? == 0 || !line.ends_with(b"\n") {
            return Err(Error::conflict("it is cut off").hint("copy it again, or use another backup"));
        } else if line.starts_with(b"\"") {
            let seal = format!("\"{}\"\n", key.sign_now(&["backup", &hex::encode(hash.finalize())]));
            let is_whole = line == seal.as_bytes() && next(&mut line, 1)? == 0;
            return is_whole.then_some(heading).ok_or_else(damaged);
        }
        take(&line)?;
    }
}

impl Heading {
    /// Its migrations, in their order.
    fn among(&self, known: &[Migration]) -> Result<Vec<Migration>> {
        let is_applied = |it: &Migration| self.migrations.contains(&(it.feature.into(), it.version));
        Some(known.iter().copied().filter(is_applied).collect::<Vec<_>>())
            .filter(|all| all.len() == self.migrations.len())
            .ok_or_else(newer)
    }
}

/// Each after those that it refers to. A search index comes with the table that it is of.
fn tables(migrations: &[Migration]) -> Vec<(&'static str, Option<&'static str>)> {
    let table = |line: &'static str| match line.split([' ', ';']).collect::<Vec<_>>()[..] {
        // Who is alive is no part of what is stored.
        ["CREATE", "TABLE", name, ..] if name != "nodes" => Some((name, None)),
        ["CREATE", "SEARCH", "INDEX", name, "ON", table, ..] => Some((name, Some(table))),
        _ => None,
    };
    migrations.iter().flat_map(|migration| migration.sql.lines()).filter_map(table).collect()
}

fn columns(tx: &mut Tx, table: &str) -> Result<Vec<String>> {
    let sql = match tx.dialect() {
        Dialect::Sqlite => "SELECT name FROM pragma_table_info($1) ORDER BY cid",
        Dialect::Postgres => {
            "SELECT attname::text FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped
             ORDER BY attnum"
        }
    };
    tx.all(sql, &[&table])
}

/// With the query for its rows. None if a later migration has dropped it.
fn describe(tx: &mut Tx, name: &str, indexed: Option<&str>) -> Result<Option<(Table, String)>> {
    let mut table =
        Table { table: name.into(), columns: columns(tx, name)?, is_index: indexed.is_some(), serial: None };
    let sql = match (indexed, tx.dialect()) {
        _ if table.columns.is_empty() => return Ok(None),
        (Some(_), Dialect::Postgres) => {
            format!("SELECT rowid, array_to_string(tsvector_to_array(words), ' ') FROM {name}")
        }
        (Some(of), Dialect::Sqlite) => {
            tx.driver
                .script(&format!("CREATE VIRTUAL TABLE temp.{name}_all USING fts5vocab(main, {name}, instance)"))?;
            format!(
                "SELECT doc, group_concat(term, ' ') FROM {name}_all WHERE doc IN (SELECT id FROM {of}) GROUP BY doc
                 UNION ALL SELECT id, words FROM {name}_new"
            )
        }
        (None, dialect) => {
            let sql = match dialect {
                Dialect::Sqlite => "SELECT seq FROM sqlite_sequence WHERE name = $1",
                Dialect::Postgres => {
                    "SELECT pg_sequence_last_value(pg_get_serial_sequence($1, 'id')) FROM pg_attribute
                     WHERE attrelid = to_regclass($1) AND attidentity <> ''"
                }
            };
            table.serial = tx.get::<Option<i64>>(sql, &[&name])?.flatten();
            // A shared server refers to an older one.
            format!("SELECT * FROM {name}{}", if table.columns[0] == "id" { " ORDER BY 1" } else { "" })
        }
    };
    if table.is_index {
        table.columns = vec!["rowid".into(), "words".into()];
    }
    Ok(Some((table, sql)))
}

/// Returns the statement that inserts one of its rows.
fn begin(tx: &mut Tx, Table { table, columns, is_index, serial }: Table) -> Result<String> {
    if !columns
        .iter()
        .chain([&table])
        .flat_map(|name| name.bytes())
        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    {
        return Err(Error::conflict("it names a table that Murre does not have"));
    }
    if let Some(serial) = serial {
        let sql = match tx.dialect() {
            Dialect::Sqlite => "INSERT INTO sqlite_sequence VALUES ($1, $2)",
            Dialect::Postgres => "SELECT setval(pg_get_serial_sequence($1, 'id'), GREATEST($2::bigint, 1))",
        };
        tx.execute(sql, &[&table, &serial])?;
    }
    let values = match (is_index, tx.dialect()) {
        (true, Dialect::Postgres) => "$1, array_to_tsvector(string_to_array($2, ' '))".into(),
        _ => (1..=columns.len()).map(|place| format!("${place}")).collect::<Vec<_>>().join(", "),
    };
    Ok(format!("INSERT INTO {table} (\"{}\") VALUES ({values})", columns.join("\", \"")))
}

fn cell(row: &Row, place: usize) -> Result<serde_json::Value> {
    Ok(match (row.column)(place)? {
        Value::Null => json!(null),
        Value::Int(number) => json!(number),
        Value::Text(text) => json!(text),
        Value::Bytes(bytes) => json!([BASE64_STANDARD.encode(bytes)]),
    })
}

enum Cell {
    Plain(Value<'static>),
    Bytes(Vec<u8>),
}

impl Cell {
    fn of(written: serde_json::Value) -> Result<Self> {
        let cell = match written {
            serde_json::Value::Null => Some(Self::Plain(Value::Null)),
            serde_json::Value::String(text) => Some(Self::Plain(Value::Text(Cow::Owned(text)))),
            serde_json::Value::Number(number) => number.as_i64().map(Value::Int).map(Self::Plain),
            list => list[0].as_str().and_then(|base64| BASE64_STANDARD.decode(base64).ok()).map(Self::Bytes),
        };
        cell.ok_or_else(|| Error::conflict("it holds a value that no column has"))
    }
}

impl Param for Cell {
    fn to_value(&self) -> Result<Value<'_>> {
        Ok(match self {
            Self::Plain(value) => value.clone(),
            Self::Bytes(bytes) => Value::Bytes(bytes.into()),
        })
    }
}

fn damaged() -> Error {
    Error::conflict("its checksum is wrong, so it was changed or damaged")
}

fn newer() -> Error {
    Error::conflict("it is from a newer release of Murre").hint("install that release; nothing was changed")
}

fn unwritten(error: std::io::Error) -> Error {
    Error::internal(format!("the backup cannot be written: {error}"))
}
