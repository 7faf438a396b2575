//! An empty database: on the PostgreSQL server that `MURRE_TEST_DATABASE_URL` names, or else SQLite.

use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use murre_base::db::Location;
use murre_base::secrets::{Secret, random_hex};
use postgres::error::SqlState;
use postgres::{NoTls, SimpleQueryMessage};
use rusqlite::types::ValueRef;
use tokio::sync::OnceCell;

use crate::Murre;

const EMPTY: &str = "template1";

pub struct Database {
    file: PathBuf,
    /// The server's address, and the name of the database on it.
    postgres: Option<(String, String)>,
}

impl Database {
    /// SQLite's file is in `folder`, where an instance would put it.
    pub fn new(folder: &Path) -> Self {
        Self::copy_of(EMPTY, folder)
    }

    /// On PostgreSQL it is a copy with the tables that `binary` makes. Migrating would take longer than most tests do.
    pub async fn migrated_by(binary: &str, folder: &Path) -> Self {
        static TEMPLATE: OnceCell<String> = OnceCell::const_new();
        if server().is_none() {
            return Self::new(folder);
        }
        Self::copy_of(TEMPLATE.get_or_init(|| Box::pin(make_template(binary))).await, folder)
    }

    fn copy_of(template: &str, folder: &Path) -> Self {
        let postgres = server().map(|server| (server, format!("test_{}", &random_hex()[..16])));
        if let Some((server, name)) = &postgres {
            on_postgres(server, &format!("CREATE DATABASE {name} TEMPLATE {template} STRATEGY FILE_COPY")).unwrap();
        }
        Self { file: folder.join("murre.db"), postgres }
    }

    /// Takes the copied tables away again.
    pub fn clear(&self) {
        let Some((server, name)) = &self.postgres else { return };
        on_postgres(server, &format!("DROP DATABASE {name}")).unwrap();
        on_postgres(server, &format!("CREATE DATABASE {name}")).unwrap();
    }

    pub fn url(&self) -> Option<String> {
        self.postgres.as_ref().map(|(server, name)| format!("{}/{name}", server.rsplit_once('/').unwrap().0))
    }

    pub fn location(&self) -> Location {
        self.url().map_or(Location::Sqlite(self.file.clone()), |url| Location::Postgres(Secret::new(url)))
    }

    /// Runs statements behind Murre's back.
    pub fn execute(&self, sql: &str) {
        match self.url() {
            Some(url) => drop(on_postgres(&url, sql).unwrap()),
            None => rusqlite::Connection::open(&self.file).unwrap().execute_batch(sql).unwrap(),
        }
    }

    /// Every cell of a query's result, as text.
    pub fn cells(&self, sql: &str) -> Vec<String> {
        let Some(url) = self.url() else {
            let connection = rusqlite::Connection::open(&self.file).unwrap();
            let mut statement = connection.prepare(sql).unwrap();
            let width = statement.column_count();
            let mut rows = statement.raw_query();
            let mut cells = Vec::new();
            while let Some(row) = rows.next().unwrap() {
                cells.extend((0..width).map(|at| match row.get_ref(at).unwrap() {
                    ValueRef::Integer(number) => number.to_string(),
                    other => String::from_utf8_lossy(other.as_bytes().unwrap_or_default()).into(),
                }));
            }
            return cells;
        };
        let cells = |message| match message {
            SimpleQueryMessage::Row(row) => (0..row.len()).map(|at| row.get(at).unwrap_or_default().into()).collect(),
            _ => Vec::new(),
        };
        on_postgres(&url, sql).unwrap().into_iter().flat_map(cells).collect()
    }

    pub fn tables(&self) -> Vec<String> {
        self.cells(match self.postgres {
            Some(_) => {
                "SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename <> 'nodes' ORDER BY 1"
            }
            None => "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table' ORDER BY 1",
        })
    }

    /// Every row of every table, as text.
    pub fn dump(&self) -> String {
        let rows = |table| match self.postgres {
            Some(_) => self.cells(&format!("SELECT t::text FROM {table} t ORDER BY 1")),
            None => self.cells(&format!("SELECT * FROM {table}")),
        };
        self.tables().into_iter().flat_map(rows).collect::<Vec<_>>().join("\n")
    }

    /// Cuts every connection to PostgreSQL and refuses new ones, or lets them in again.
    pub fn set_reachable(&self, reachable: bool) {
        let (server, name) = self.postgres.as_ref().unwrap();
        on_postgres(server, &format!("ALTER DATABASE {name} ALLOW_CONNECTIONS {reachable}")).unwrap();
        if !reachable {
            // Those that wait for a lock go first, or the end of its holder would let them through.
            let cut = format!(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'
                 ORDER BY wait_event_type IS DISTINCT FROM 'Lock'"
            );
            on_postgres(server, &cut).unwrap();
        }
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if let Some((server, name)) = &self.postgres {
            let _ = on_postgres(server, &format!("DROP DATABASE {name} WITH (FORCE)"));
        }
    }
}

fn server() -> Option<String> {
    std::env::var("MURRE_TEST_DATABASE_URL").ok().filter(|url| !url.is_empty())
}

/// Returns its name. It stays on the server, for other runs of the same build.
async fn make_template(binary: &str) -> String {
    let built = std::fs::metadata(binary).unwrap().modified().unwrap();
    let template = format!("migrated_{}", built.duration_since(UNIX_EPOCH).unwrap().as_millis());
    let mut first = Murre::prepare(binary).await;
    let (server, name) = first.database.postgres.clone().unwrap();
    first.boot().await;
    first.stop().await;
    let mut tables = first.database.tables();
    tables.retain(|table| table != "migrations");
    first.database.execute(&format!("TRUNCATE nodes, {} RESTART IDENTITY", tables.join(", ")));
    if let Err(error) = on_postgres(&server, &format!("ALTER DATABASE {name} RENAME TO {template}")) {
        assert_eq!(error.code(), Some(&SqlState::DUPLICATE_DATABASE), "{error:?}");
    }
    template
}

/// On a thread of its own, since the blocking client cannot run inside an async test.
fn on_postgres(url: &str, sql: &str) -> Result<Vec<SimpleQueryMessage>, postgres::Error> {
    std::thread::scope(|scope| scope.spawn(|| postgres::Client::connect(url, NoTls)?.simple_query(sql)).join().unwrap())
}
