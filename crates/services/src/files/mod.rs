//! Files, kept in the database so that every node has them. A file is whole, or not there.

mod bytes;
mod content;
pub(crate) mod documents;
mod edit;
mod enclosed;
mod encoding;
mod folder;
mod format;
pub(crate) mod history;
mod operations;
mod path;
pub(crate) mod search;
pub(crate) mod streams;
mod tree;

use murre_base::db::{FromRow, Row, Tx};
use murre_base::settings::Settings;
use murre_base::text::quote;
use murre_base::{AccountId, Error, Result, Time};
use murre_gate::{Label, Labelled, Source, Sources, accounts, name_of};
use murre_store::{Author, Reader, Table, Writer, quota};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use bytes::{Bytes, Download, Fetch, SHARED_PATH, Share, Upload};
pub use folder::{Folder, FolderContents, ListFolder};
pub use format::{Described, FileFormat, Get};
pub use operations::{Delete, Files, List, Move, Put, Read, Vouch, operations};
pub use tree::{Browse, Found, Replace};

pub use enclosed::enclosure;
pub use path::Path;

use content::Content;

/// Limit: Files of an account.
const FILES: u32 = 20_000;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct File {
    #[serde(skip)]
    pub(crate) id: i64,
    #[serde(skip)]
    content: i64,
    pub path: String,
    /// In bytes.
    pub size: u64,
    #[serde(flatten)]
    pub label: Label,
    pub updated: Time,
    /// Give it back with an edit, so as not to overwrite a newer change.
    #[serde(default)]
    pub version: i64,
    /// It is an upload that is not whole yet, and so no file.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unfinished: bool,
}

impl Labelled for File {
    fn sources(&self) -> Sources {
        self.label.read_from("files")
    }
}

const TABLE: Table =
    Table::new("files", "file").tracked(&["path", "size", "sources", "updated", "content"]).known_by("path").numerous();
const LINKS: Table = Table::new("file_links", "link")
    .keyed_by("file")
    .scoped_by("EXISTS (SELECT 1 FROM files WHERE files.id = file AND account = $1)");
const COLUMNS: &str = "id, content, path, size, sources, updated, version";

impl FromRow for File {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (id, content, path, size, label, updated) = FromRow::from_row(row)?;
        Ok(Self { id, content, path, size, label, updated, version: row.take()?, unfinished: false })
    }
}

impl File {
    fn find(store: &mut Reader, path: &str) -> Result<Option<Self>> {
        store.find(&TABLE, COLUMNS, "WHERE path = $2", &[&path])
    }

    fn get(store: &mut Reader, path: &Path) -> Result<Self> {
        Self::find(store, path)?.ok_or_else(|| Error::missing("file", &**path))
    }

    /// The file that new content at `path` would replace. With `version`, it must be there, and at that one.
    fn to_replace(store: &mut Writer, path: &Path, may_replace: bool, version: Option<i64>) -> Result<Option<Self>> {
        match Self::find(store, path)?.filter(|_| may_replace) {
            Some(file) => store.check_version(&TABLE, &file.id, version).map(|()| Some(file)),
            None if may_replace && version.is_some() => {
                Err(Error::conflict(format!("the file {} has been moved or deleted since you read it", quote(path))))
            }
            None => check_free(store, path).map(|()| None),
        }
    }

    /// Makes a file of `content`, or gives that to the `replaced` one, whose links end.
    fn put(
        store: &mut Writer,
        path: &Path,
        replaced: Option<Self>,
        content: Content,
        sources: &Sources,
    ) -> Result<Self> {
        let file = match replaced {
            Some(file) => store.delete(&LINKS, &file.id).map(|_| file)?,
            None => {
                store.check_room(&TABLE, FILES, 1)?;
                let now = store.now();
                let id = store.insert(&TABLE, &[("path", &&**path), ("size", &0_i64), ("updated", &now)])?;
                Self { id, label: Label::default(), ..Self::of_upload(store, path, content) }
            }
        };
        file.with(store, content, sources)
    }

    fn append(self, store: &mut Writer, bytes: &[u8], sources: &Sources, quota: u64) -> Result<Self> {
        if bytes.is_empty() {
            return Ok(self);
        }
        let content = Content::to_extend(store, self.content, self.size, quota)?.append(store, bytes, quota)?;
        if content.id != self.content {
            // The bytes that its links share were copied, and the old ones go when its history does.
            store.update(&LINKS, &self.id, &[("content", &content.id)])?;
        }
        self.with(store, content, sources)
    }

    fn with(self, store: &mut Writer, content: Content, sources: &Sources) -> Result<Self> {
        let sources = sources.clone().and(self.label.sources());
        let now = store.now();
        content.give_to(store, self.id)?;
        search::CORPUS.touch(store, self.id)?;
        store.update(
            &TABLE,
            &self.id,
            &[("content", &content.id), ("size", &content.size), ("sources", &sources), ("updated", &now)],
        )?;
        documents::renew(store, self.id)?;
        store.get(&TABLE, COLUMNS, &self.id)
    }

    fn of_upload(store: &Reader, path: &str, content: Content) -> Self {
        Self {
            id: 0,
            content: content.id,
            path: path.into(),
            size: content.size,
            label: uploaded().into(),
            updated: store.now(),
            version: 0,
            unfinished: true,
        }
    }

    /// In the order of their paths, which lie between the two.
    fn between(store: &mut Reader, (first, last): (&str, &str), most: u32) -> Result<Vec<Self>> {
        store.all(&TABLE, COLUMNS, "WHERE path > $2 AND path < $3 ORDER BY path LIMIT $4", &[&first, &last, &most])
    }

    /// Up to `most` bytes, and where the rest begins.
    fn read(&self, store: &mut Reader, offset: u64, most: u64) -> Result<(Vec<u8>, Option<u64>)> {
        if offset > self.size {
            return Err(Error::invalid(format!("the `offset` is past the file's end, at {}", self.size)));
        }
        let end = self.size.min(offset + most);
        let bytes = content::read(store, self.content, offset, end)?;
        Ok((bytes, (end < self.size).then_some(end)))
    }
}

/// Stores what came from outside as a file in `folder`, and returns its path. `name` may be anything. If there is
/// a file by that path, it stays as it is.
pub fn keep(
    tx: &mut Tx,
    settings: &Settings,
    account: &AccountId,
    place: (&str, &str),
    bytes: &[u8],
) -> Result<String> {
    accounts::lock(tx, account)?;
    keep_in(&mut Writer::new(tx, account, Author::murre(name_of::<Upload, _>())), settings, place, bytes)
}

/// As [`keep`], within a change.
pub fn keep_in(store: &mut Writer, settings: &Settings, place: (&str, &str), bytes: &[u8]) -> Result<String> {
    let path = Path::for_foreign(place).map_err(Error::invalid)?;
    if File::find(store, &path)?.is_none() {
        // The caller goes on after a refusal, so nothing is written before these.
        check_free(store, &path)?;
        store.check_room(&TABLE, FILES, 1)?;
        content::make_room(store, bytes.len() as u64, quota::of(settings))?;
        let content = Content::empty(store)?.append(store, bytes, quota::of(settings))?;
        File::put(store, &path, None, content, &uploaded())?;
    }
    Ok(path.to_string())
}

/// Murre cannot tell who wrote a file that is sent in.
pub fn uploaded() -> Sources {
    Source::untrusted(Source::UPLOAD).into()
}

/// A name is a file's or a folder's, and never both.
fn check_free(store: &mut Reader, path: &Path) -> Result<()> {
    for taken in path.folders().chain([&**path]) {
        if File::find(store, taken)?.is_some() {
            return Err(Error::conflict(format!("there is already a file {}", quote(taken)))
                .hint("pick another `path`, or replace that file"));
        }
    }
    let (first, last) = path.as_folder();
    match store.find::<i64>(&TABLE, "id", "WHERE path > $2 AND path < $3 LIMIT 1", &[&first, &last])? {
        Some(_) => Err(Error::conflict(format!("{} is a folder", quote(path))).hint("add a file's name to the `path`")),
        None => Ok(()),
    }
}
