//! An empty database: on the PostgreSQL server that `MURRE_TEST_DATABASE_URL` names, or else SQLite.

use std::path::{Path, PathBuf};

use murre_base::db::Location;
use murre_base::secrets::{Secret, random_hex};
use postgres::NoTls;

pub struct Database {
    file: PathBuf,
    /// The server's address, and the name of the database on it.
    postgres: Option<(String, String)>,
}

impl Database {
    /// SQLite's file is in `folder`, where an instance would put it.
    pub fn new(folder: &Path) -> Self {
        let server = std::env::var("MURRE_TEST_DATABASE_URL").ok().filter(|url| !url.is_empty());
        let postgres = server.map(|server| (server, format!("test_{}", &random_hex()[..16])));
        postgres.iter().for_each(|(server, name)| on_postgres(server, &format!("CREATE DATABASE {name}")).unwrap());
        Self { file: folder.join("murre.db"), postgres }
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
            Some(url) => on_postgres(&url, sql).unwrap(),
            None => rusqlite::Connection::open(&self.file).unwrap().execute_batch(sql).unwrap(),
        }
    }

    /// Every row of every table, as text.
    pub fn dump(&self) -> String {
        let Some(url) = self.url() else { return self.dump_sqlite() };
        let dump = move || {
            let mut client = postgres::Client::connect(&url, NoTls).unwrap();
            let tables = client
                .query("SELECT tablename::text FROM pg_tables WHERE schemaname = 'public' ORDER BY 1", &[])
                .unwrap();
            let rows = tables.iter().flat_map(|table| {
                client.query(&format!("SELECT t::text FROM {} t ORDER BY 1", table.get::<_, &str>(0)), &[]).unwrap()
            });
            rows.map(|row| row.get::<_, String>(0) + "\n").collect()
        };
        std::thread::spawn(dump).join().unwrap()
    }

    fn dump_sqlite(&self) -> String {
        let connection = rusqlite::Connection::open(&self.file).unwrap();
        let cells = |sql: &str| {
            let (mut statement, mut cells) = (connection.prepare(sql).unwrap(), Vec::new());
            let (width, mut rows) = (statement.column_count(), statement.raw_query());
            while let Some(row) = rows.next().unwrap() {
                let cell = |at| {
                    row.get_ref(at).map(|cell| {
                        cell.as_bytes().map_or(format!("{cell:?}"), |bytes| String::from_utf8_lossy(bytes).into())
                    })
                };
                cells.extend((0..width).map(|at| cell(at).unwrap()));
            }
            cells
        };
        let tables = cells("SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table' ORDER BY 1");
        tables.iter().flat_map(|table| cells(&format!("SELECT * FROM {table}"))).collect::<Vec<_>>().join("\n")
    }

    /// Cuts every connection to PostgreSQL and refuses new ones, or lets them in again.
    pub(crate) fn set_reachable(&self, reachable: bool) {
        let (server, name) = self.postgres.as_ref().unwrap();
        on_postgres(server, &format!("ALTER DATABASE {name} ALLOW_CONNECTIONS {reachable}")).unwrap();
        if !reachable {
            on_postgres(
                server,
                &format!("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'"),
            )
            .unwrap();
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

/// On a thread of its own, since the blocking client cannot run inside an async test.
fn on_postgres(url: &str, sql: &str) -> Result<(), postgres::Error> {
    std::thread::scope(|scope| {
        scope.spawn(|| postgres::Client::connect(url, NoTls)?.batch_execute(sql)).join().unwrap()
    })
}
