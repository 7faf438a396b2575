//! The data folder: the database, the key, and what the CLI needs to find its instance. Only its owner can read it.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;
use std::time::Duration;

use murre_base::{Error, Result};

pub const DATABASE: &str = "murre.db";
pub const KEY: &str = "secret.key";
/// While the key is being rotated.
pub const NEXT_KEY: &str = "secret.key.next";
/// Says that the key has countersigned all that earlier keys signed. It is kept where the database's writers cannot reach.
pub const ROTATED: &str = "rotated";
/// The accounts' working folders.
pub const COMPUTERS: &str = "computers";
/// The local CLI's token.
pub const TOKEN: &str = "cli.token";
/// That of `murre mcp`, which can do less.
pub const BRIDGE_TOKEN: &str = "mcp.token";
/// Where the instance that holds the lock listens.
pub const ADDRESS: &str = "address";
/// This folder's name among the nodes on one PostgreSQL database.
pub const NODE: &str = "node";
/// The other instance that `murre login` pointed the CLI at.
pub const LOGIN: &str = "login.json";
/// Servers that the operator writes down. Murre never writes it.
pub const CONFIG: &str = "config.json";
const LOCK: &str = "lock";

#[derive(Clone)]
pub struct Folder(pub PathBuf);

/// Held while an instance uses the folder. The system frees it however the process ends.
pub struct Lock(#[expect(dead_code, reason = "closing it frees the lock")] File);

impl Folder {
    pub fn find() -> Result<Self> {
        let given = std::env::var_os("MURRE_DATA").filter(|path| !path.is_empty()).map(PathBuf::from);
        let path = given.or_else(|| Some(platforms_data()?.join("murre")));
        path.map(Self).ok_or_else(|| Error::internal("there is no home folder to keep data in").hint("set MURRE_DATA"))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn create(&self) -> Result<()> {
        let make = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
            let mode = fs::metadata(&self.0)?.permissions().mode();
            if mode & 0o077 == 0 { Ok(()) } else { fs::set_permissions(&self.0, Permissions::from_mode(mode & 0o700)) }
        };
        make().map_err(|error| self.unusable(&error))
    }

    /// None if another instance has it.
    pub fn lock(&self) -> Result<Option<Lock>> {
        let file = private().open(self.path(LOCK)).map_err(|error| self.unusable(&error))?;
        // The CLI holds it for an instant to see whether anyone else does.
        for _ in 0..20 {
            match file.try_lock() {
                Ok(()) => return self.remove(ADDRESS).map(|()| Some(Lock(file))),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(error)) => return Err(self.unusable(&error)),
            }
        }
        Ok(None)
    }

    /// Where this folder's instance listens, if it is running. A dead one's port may be anyone's by now.
    pub fn running_at(&self) -> Result<Option<String>> {
        Ok(self.read(ADDRESS)?.filter(|_| self.is_in_use()))
    }

    pub fn is_in_use(&self) -> bool {
        File::open(self.path(LOCK)).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn read(&self, name: &str) -> Result<Option<String>> {
        match fs::read_to_string(self.path(name)) {
            Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').trim().into())),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Error::internal(format!("{} cannot be read: {error}", self.path(name).display()))
                .hint("run this as the user who owns the data folder, or set MURRE_DATA")),
        }
    }

    /// A file that a person's editor saved.
    pub fn read_typed(&self, name: &str) -> Result<Option<String>> {
        match File::open(self.path(name)) {
            Ok(file) => crate::typed::read(file).map(Some),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Error::invalid(format!("it cannot be read: {error}"))),
        }
    }

    /// After a crash the file is the old one or the new one, whole.
    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        let draft = self.path(&format!("{name}.new"));
        let write = || {
            let mut file = private().truncate(true).open(&draft)?;
            writeln!(file, "{text}")?;
            file.sync_all()?;
            fs::rename(&draft, self.path(name))?;
            File::open(&self.0)?.sync_all()
        };
        write().map_err(|error| self.unusable(&error))
    }

    /// Makes an empty file unless there is one, so that it is private from the start.
    /// One that is there is not opened: closing it would drop the locks that SQLite has on it in this process.
    pub fn touch(&self, name: &str) -> Result<PathBuf> {
        match private().create_new(true).open(self.path(name)) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(self.unusable(&error)),
            _ => Ok(self.path(name)),
        }
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        match fs::remove_file(self.path(name)) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(self.unusable(&error)),
            _ => Ok(()),
        }
    }

    fn unusable(&self, error: &io::Error) -> Error {
        Error::internal(format!("the data folder {self} cannot be written: {error}"))
            .hint("set MURRE_DATA to a folder that this user owns, on a disk with room")
    }
}

impl std::fmt::Display for Folder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.display().fmt(f)
    }
}

fn platforms_data() -> Option<PathBuf> {
    if cfg!(target_os = "macos") {
        return Some(std::env::home_dir()?.join("Library/Application Support"));
    }
    let given = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    given.or_else(|| Some(std::env::home_dir()?.join(".local/share")))
}

pub fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).create(true).mode(0o600);
    options
}
