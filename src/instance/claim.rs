//! Taking a data folder, and finding its database and its key.

use murre_base::db::Location;
use murre_base::secrets::{Key, Secret, random_hex};
use murre_base::{Error, Result};

use crate::environment;
use crate::folder::{self, Folder, Lock};

/// The right to use a data folder.
pub struct Claim {
    pub(super) folder: Folder,
    /// None for a further node on PostgreSQL that shares the first one's folder.
    pub(super) lock: Option<Lock>,
    pub(super) database_url: Option<Secret>,
}

impl Claim {
    pub fn take(folder: Folder) -> Result<Self> {
        let database_url = database_url()?;
        folder.create()?;
        let lock = folder.lock()?;
        if lock.is_none() && database_url.is_none() {
            let at = folder.read(folder::ADDRESS)?.map(|address| format!(", at {address}")).unwrap_or_default();
            return Err(Error::conflict(format!("Murre is already running on the data folder {folder}{at}"))
                .hint("stop that one, or give this one its own MURRE_DATA; several nodes need PostgreSQL"));
        }
        Ok(Self { folder, lock, database_url })
    }

    /// For reading beside an instance that may be running.
    pub fn beside(folder: Folder) -> Result<Self> {
        Ok(Self { folder, lock: None, database_url: database_url()? })
    }

    pub(super) fn location(&self) -> Result<Location> {
        self.database_url.clone().map_or_else(
            || self.folder.touch(folder::DATABASE).map(Location::Sqlite),
            |url| Ok(Location::Postgres(url)),
        )
    }

    pub(super) fn key(&self) -> Result<Key> {
        let Self { folder, database_url, .. } = self;
        if let Some(digits) = environment::secret("MURRE_SECRET_KEY") {
            return Key::parse(digits.expose()).map_err(|error| error.during("MURRE_SECRET_KEY"));
        }
        let file = folder.path(folder::KEY);
        if folder.path(folder::NEXT_KEY).exists() {
            return Err(
                Error::conflict("a rotation of the key was cut short").hint("run it again: murre admin rotate-key")
            );
        }
        if folder.read(folder::KEY)?.is_none() && database_url.is_none() && folder.path(folder::DATABASE).exists() {
            return Err(Error::conflict(format!("there is a database, but its key {} is missing", file.display()))
                .hint("put the file back, or set MURRE_SECRET_KEY"));
        }
        Key::parse(&self.kept(folder::KEY)?)
            .map_err(|error| error.during(file.display()).hint("put back the key that the database was made with"))
    }

    /// A node that starts under its old name takes its runs up at once, without waiting for their leases to lapse.
    pub(super) fn node(&self) -> Result<String> {
        match (&self.database_url, &self.lock) {
            (None, _) => Ok("only".into()),
            (Some(_), Some(_)) => self.kept(folder::NODE),
            (Some(_), None) => Ok(random_hex()),
        }
    }

    /// A random value, drawn once.
    fn kept(&self, file: &str) -> Result<String> {
        let fresh = random_hex();
        self.folder.read(file)?.map_or_else(|| self.folder.write(file, &fresh).map(|()| fresh), Ok)
    }
}

pub(super) fn database_url() -> Result<Option<Secret>> {
    let database_url = environment::secret("MURRE_DATABASE_URL");
    if database_url
        .as_ref()
        .is_some_and(|url| !["postgres://", "postgresql://"].iter().any(|scheme| url.expose().starts_with(scheme)))
    {
        return Err(Error::invalid("MURRE_DATABASE_URL is not a postgres:// address")
            .hint("leave it unset for SQLite in the data folder"));
    }
    Ok(database_url)
}
