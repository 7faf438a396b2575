//! Filling the database with copies of one real run, which is many times faster than making the runs.

use std::ops::Range;

use murre_testkit::{Database, Murre};
use serde_json::{Value, json};

use crate::process::Process;

/// Each copy's messages name one of this many customers.
const CUSTOMERS: usize = 5000;

/// It is in the messages of copy `n`, and of every 5,000th after it.
pub fn rare_word(n: usize) -> String {
    format!("c{}", 100_000 + n % CUSTOMERS)
}

/// Copies every row of the run and its thread under new ids, which are as recent as the run's.
///
/// Murre links the copies' audit records into the chain, though their signatures are the original's.
pub async fn copy_run(murre: &mut Murre, run: &Value, numbers: Range<usize>) {
    murre.kill().await;
    let database = &murre.database;
    let thread = run["thread"].as_str().unwrap();
    let run = run["run"].as_str().unwrap();
    let of_thread = format!("thread = '{thread}'");
    let mut ids = vec![thread.to_owned(), run.to_owned()];
    ids.extend(
        database
            .cells(&format!("SELECT id FROM audit WHERE {of_thread} UNION SELECT id FROM approvals WHERE {of_thread}")),
    );
    let renamed = |column: &str| {
        let replace =
            |sql, id: &String| format!("REPLACE({sql}, '{id}', '{}' || (1000000000 + n))", &id[..id.len() - 10]);
        ids.iter().fold(column.into(), replace)
    };
    let newest = &database.cells("SELECT MAX(id) FROM messages")[0];
    let tables = [
        ("threads", format!("id = '{thread}'")),
        ("runs", of_thread.clone()),
        ("events", format!("run = '{run}'")),
        ("messages", of_thread.clone()),
        ("audit", of_thread.clone()),
        ("approvals", of_thread),
    ];
    for (table, rows) in tables {
        copy_rows(database, table, &rows, &numbers, |column, is_text| match (table, column) {
            ("messages", "id") | ("audit", "seq" | "link") => None,
            ("messages", "text") => {
                Some(format!("'the order ' || n || ' of customer c' || (100000 + n % {CUSTOMERS}) || ' left today'"))
            }
            ("threads", "newest") => Some("-n".into()),
            _ if is_text => Some(renamed(column)),
            _ => Some(column.into()),
        });
    }
    let words = format!("'§{} ' || text", database.cells("SELECT id FROM accounts")[0].replace('_', ""));
    let words =
        if database.url().is_some() { format!("array_to_tsvector(string_to_array({words}, ' '))") } else { words };
    database.execute(&format!(
        "INSERT INTO message_words (rowid, words) SELECT id, {words} FROM messages WHERE id > {newest}"
    ));
    analyze(database);
    murre.boot().await;
    murre.ok("audit/head", json!({})).await;
    tidy(&murre.database);
}

/// Copies a service's first item, with no history and no words to find it by.
pub fn copy_item(database: &Database, table: &str, copies: usize) {
    let first = format!("id = (SELECT MIN(id) FROM {table})");
    copy_rows(database, table, &first, &(0..copies), |column, is_text| match column {
        "id" => None,
        "uid" | "path" | "place" if is_text => Some(format!("{column} || n")),
        _ => Some(column.into()),
    });
}

/// `value` gives a column of copy `n` in SQL, or leaves it to its default. It is told whether the column holds text.
fn copy_rows(
    database: &Database,
    table: &str,
    rows: &str,
    numbers: &Range<usize>,
    value: impl Fn(&str, bool) -> Option<String>,
) {
    let columns = database.cells(&match database.url() {
        Some(_) => format!(
            "SELECT column_name, UPPER(data_type) FROM information_schema.columns
             WHERE table_name = '{table}' AND table_schema = 'public'"
        ),
        None => format!("SELECT name, type FROM pragma_table_info('{table}')"),
    });
    let copied = |column: &[String]| Some((column[0].clone(), value(&column[0], column[1] == "TEXT")?));
    let (names, values): (Vec<_>, Vec<_>) = columns.chunks(2).filter_map(copied).unzip();
    database.execute(&format!(
        "WITH RECURSIVE copies (n) AS (SELECT {} UNION ALL SELECT n + 1 FROM copies WHERE n + 1 < {})
         INSERT INTO {table} ({}) SELECT {} FROM copies CROSS JOIN (SELECT * FROM {table} WHERE {rows}) AS one",
        numbers.start,
        numbers.end,
        names.join(", "),
        values.join(", ")
    ));
}

fn analyze(database: &Database) {
    if database.url().is_some() {
        database.execute("ANALYZE");
    }
}

/// Does what PostgreSQL would by itself, given time.
pub fn tidy(database: &Database) {
    if database.url().is_some() {
        ["VACUUM ANALYZE", "CHECKPOINT"].into_iter().for_each(|sql| database.execute(sql));
    }
}

pub fn stored_bytes(murre: &Murre) -> f64 {
    let sql = match murre.database.url() {
        Some(_) => "SELECT pg_database_size(current_database())",
        None => "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
    };
    murre.database.cells(sql)[0].parse().unwrap()
}

/// To SQLite's files, or to PostgreSQL's write-ahead log.
pub fn written_bytes(murre: &Murre) -> f64 {
    match murre.database.url() {
        Some(_) => murre.database.cells("SELECT pg_current_wal_lsn() - '0/0'")[0].parse().unwrap(),
        None => Process::of(murre).field("io", "wchar"),
    }
}
