//! What is done to a database as a whole: backing it up, restoring it, moving it, and rotating its key. All of it blocks.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use murre_base::db::{Dialect, Location, Migration, Tx, dump};
use murre_base::rotation::Sealed;
use murre_base::secrets::{Key, random_hex};
use murre_base::{Clock, Error, Result, Time, jobs};
use murre_gate::Name;

use super::Claim;
use crate::{environment, folder};

const KEY_VARIABLE: &str = "MURRE_SECRET_KEY";
const NEW_KEY_VARIABLE: &str = "MURRE_NEW_SECRET_KEY";

pub fn migrations() -> Vec<Migration> {
    [
        murre_base::MIGRATIONS,
        murre_gate::MIGRATIONS,
        murre_agent::MIGRATIONS,
        murre_connectors::MIGRATIONS,
        murre_server::MIGRATIONS,
        murre_services::MIGRATIONS,
        murre_channels::MIGRATIONS,
        murre_sandbox::MIGRATIONS,
        murre_engines::MIGRATIONS,
    ]
    .concat()
}

pub(super) fn sealed() -> Vec<Sealed> {
    [
        murre_connectors::SEALED,
        murre_server::SEALED,
        murre_services::SEALED,
        murre_channels::SEALED,
        murre_engines::SEALED,
    ]
    .concat()
}

pub struct Restored {
    pub made: Time,
    /// The accounts that had runs at work.
    pub paused: Vec<Name>,
    /// Where the SQLite database that was there is now.
    pub replaced: Option<PathBuf>,
}

impl Claim {
    /// Where the key is, in words.
    pub fn key_source(&self) -> String {
        environment::text(KEY_VARIABLE)
            .map_or(self.folder.path(folder::KEY).display().to_string(), |_| KEY_VARIABLE.into())
    }

    /// Returns how many rows it has.
    pub fn back_up(&self, out: &mut impl Write) -> Result<u64> {
        self.back_up_from(&self.existing()?, out)
    }

    /// The file is whole, or not there.
    pub fn back_up_to(&self, file: &Path) -> Result<u64> {
        self.write_file(&self.existing()?, file)
    }

    /// Refuses a database that is missing, damaged or not the key's.
    pub fn check(&self) -> Result<()> {
        let location = self.existing()?;
        location.alone(false, |tx| {
            let verdict =
                if tx.dialect() == Dialect::Sqlite { tx.one("PRAGMA quick_check(1)", &[])? } else { "ok".to_owned() };
            if verdict != "ok" {
                return Err(Error::internal(format!("the database is damaged: {verdict}")).hint("restore a backup"));
            }
            self.kept_key(tx).map(drop)
        })
    }

    /// Nothing is changed until all of the file has been checked. `key_file` stands in for the folder's key.
    pub fn restore(&self, file: &Path, key_file: Option<&Path>, may_replace: bool) -> Result<Restored> {
        let given =
            key_file.map(|path| File::open(path).map_err(failed(path)).and_then(crate::typed::read)).transpose()?;
        let (in_environment, own) = (environment::text(KEY_VARIABLE), self.folder.read(folder::KEY)?);
        let digits = given.clone().or(in_environment.clone()).or(own.clone()).ok_or_else(|| {
            Error::conflict("a backup needs its key")
                .hint(format!("give its secret.key with --key, or set {KEY_VARIABLE}"))
        })?;
        let (key, digits) = (Key::parse(&digits)?, digits.trim());
        if in_environment.as_ref().is_some_and(|set| set != digits) {
            return Err(
                Error::conflict(format!("{KEY_VARIABLE} is another key than --key")).hint("set it to the backup's")
            );
        }
        let open = || File::open(file).map(BufReader::new).map_err(failed(file));
        let made = dump::check(&key, &migrations(), open()?).map_err(|error| error.during(file.display()))?.made;
        let load = |tx: &mut Tx| {
            dump::load(tx, &key, &migrations(), open()?).and_then(|()| murre_agent::pause_those_at_work(tx))
        };
        let (stamp, database) = (Clock::default().now().timestamp().as_second(), self.folder.path(folder::DATABASE));
        let taken =
            || Error::conflict("there is a database already").hint("add --replace to put the backup in its place");
        let (paused, replaced) = match &self.database_url {
            Some(url) => {
                let paused = Location::Postgres(url.clone()).alone(true, |tx| {
                    if !dump::is_empty(tx)? {
                        may_replace.then_some(()).ok_or_else(taken).and_then(|()| self.must_be_alone(tx))?;
                        dump::drop_tables(tx, &migrations())?;
                    }
                    load(tx)
                });
                (paused?, None)
            }
            None if database.exists() && !may_replace => return Err(taken()),
            None => {
                let draft = format!("{}.restoring", folder::DATABASE);
                ["", "-wal", "-shm"].iter().try_for_each(|end| self.folder.remove(&format!("{draft}{end}")))?;
                let paused = Location::Sqlite(self.folder.touch(&draft)?).alone(true, load)?;
                let replaced = database.exists().then(|| self.set_aside(&format!("replaced-{stamp}"))).transpose()?;
                fs::rename(self.folder.path(&draft), &database).map_err(failed(&database))?;
                (paused, replaced)
            }
        };
        if in_environment.is_none() {
            own.iter()
                .filter(|own| *own != digits)
                .try_for_each(|own| self.folder.write(&format!("{}.replaced-{stamp}", folder::KEY), own))?;
            self.folder.write(folder::KEY, digits)?;
        }
        Ok(Restored { made, paused, replaced })
    }

    /// Copies the folder's SQLite database into an empty PostgreSQL one. Returns where the SQLite file is now.
    pub fn move_to_postgres(&self) -> Result<PathBuf> {
        let url =
            self.database_url.clone().ok_or_else(|| Error::invalid("MURRE_DATABASE_URL does not say where to"))?;
        let (database, file) = (self.folder.path(folder::DATABASE), self.folder.path("moving.backup"));
        if !database.exists() {
            return Err(Error::conflict(format!("the data folder {} has no SQLite database", self.folder)));
        }
        Location::Postgres(url).alone(true, |tx| {
            if self.lock.is_none() || !dump::is_empty(tx)? {
                return Err(Error::conflict("Murre is running, or the PostgreSQL database has Murre's tables already")
                    .hint("stop Murre, and move to an empty database"));
            }
            self.folder.remove("moving.backup").and_then(|()| self.write_file(&Location::Sqlite(database), &file))?;
            let input = File::open(&file).map(BufReader::new).map_err(failed(&file))?;
            self.folder.remove("moving.backup").and_then(|()| dump::load(tx, &self.key()?, &migrations(), input))
        })?;
        // Started without the address, Murre would otherwise take up runs that have gone on elsewhere.
        self.set_aside("moved")
    }

    /// Returns how many secrets were encrypted anew. If it is cut short, doing it again finishes it.
    pub fn rotate_key(&self) -> Result<usize> {
        let (location, in_environment) = (self.existing()?, environment::text(KEY_VARIABLE));
        let (old, new) = match &in_environment {
            Some(old) => {
                let hint = format!("set {NEW_KEY_VARIABLE} to 64 hex digits, from: openssl rand -hex 32");
                (
                    old.clone(),
                    environment::text(NEW_KEY_VARIABLE)
                        .ok_or_else(|| Error::invalid("there is no new key").hint(hint))?,
                )
            }
            None => (
                self.folder.read(folder::KEY)?.unwrap_or_default(),
                self.folder.read(folder::NEXT_KEY)?.unwrap_or_else(random_hex),
            ),
        };
        let (old_key, new_key) = (Key::parse(&old)?, Key::parse(&new)?);
        let count = location.alone(true, |tx| {
            self.must_be_alone(tx)?;
            if new_key.check(tx).is_ok() {
                return Ok(0);
            }
            old_key.check(tx)?;
            if in_environment.is_none() {
                self.folder.write(folder::NEXT_KEY, &new)?;
            }
            old_key.rotate(tx, &new_key, &sealed())
        })?;
        if in_environment.is_none() {
            let stamp = Clock::default().now().timestamp().as_second();
            self.folder.write(&format!("{}.replaced-{stamp}", folder::KEY), &old)?;
            self.folder.write(folder::KEY, &new).and_then(|()| self.folder.remove(folder::NEXT_KEY))?;
        }
        Ok(count)
    }

    pub fn existing(&self) -> Result<Location> {
        if self.database_url.is_none() && !self.folder.path(folder::DATABASE).exists() {
            return Err(no_database(&format!("the data folder {} has no database", self.folder)));
        }
        self.location()
    }

    fn kept_key(&self, tx: &mut Tx) -> Result<Key> {
        if dump::is_empty(tx)? {
            return Err(no_database("the database has none of Murre's tables"));
        } else if environment::text(KEY_VARIABLE).is_none() && !self.folder.path(folder::KEY).exists() {
            return Err(Error::conflict(format!("the key {} is missing", self.key_source()))
                .hint(format!("put it back, or set {KEY_VARIABLE}")));
        }
        self.key().and_then(|key| key.check(tx).map(|()| key))
    }

    fn back_up_from(&self, location: &Location, out: &mut impl Write) -> Result<u64> {
        location.alone(false, |tx| self.kept_key(tx).and_then(|key| dump::write(tx, &key, &migrations(), out)))
    }

    fn write_file(&self, location: &Location, file: &Path) -> Result<u64> {
        if file.exists() {
            return Err(Error::conflict(format!("there is already a file {}", file.display())).hint("give a new name"));
        }
        let draft = file.with_added_extension("unfinished");
        let mut out = folder::private().truncate(true).open(&draft).map(BufWriter::new).map_err(failed(file))?;
        let written = self.back_up_from(location, &mut out).and_then(|rows| {
            let kept = out.flush().and_then(|()| out.get_ref().sync_all()).and_then(|()| fs::rename(&draft, file));
            kept.map(|()| rows).map_err(failed(file))
        });
        written.inspect_err(|_| drop(fs::remove_file(&draft)))
    }

    fn must_be_alone(&self, tx: &mut Tx) -> Result<()> {
        let running = Error::conflict("a node is running on this database")
            .hint("stop every node first; a killed one counts until its lease ends");
        if self.lock.is_none() || jobs::alive(tx)? > 0 { Err(running) } else { Ok(()) }
    }

    /// Renames the SQLite database with its log.
    fn set_aside(&self, suffix: &str) -> Result<PathBuf> {
        let to = |end: &str| self.folder.path(&format!("{}.{suffix}{end}", folder::DATABASE));
        for end in ["", "-wal", "-shm"] {
            let from = self.folder.path(&format!("{}{end}", folder::DATABASE));
            if from.exists() {
                fs::rename(&from, to(end)).map_err(failed(&from))?;
            }
        }
        Ok(to(""))
    }
}

fn no_database(cause: &str) -> Error {
    Error::conflict(cause).hint("give this command the server's MURRE_DATA and MURRE_DATABASE_URL")
}

fn failed(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::conflict(format!("{}: {error}", path.display()))
}
