//! `murre files upload --file` and `murre files download`, which move a file part by part.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use murre_base::{Error, Result};
use serde_json::{Value, json};

use super::api::Api;
use super::terminal;

pub const UPLOAD: &str = "files/upload";
pub const DOWNLOAD: &str = "files/download";
const PART_BYTES: u64 = 2 << 20;

/// Under its own name, unless a `path` is given.
pub async fn upload(api: &Api, source: &str, path: &Value) -> Result<Value> {
    let unreadable = |error| Error::invalid(format!("{source}: it cannot be read: {error}"));
    let file = std::fs::File::open(if source == "-" { "/dev/stdin" } else { source }).map_err(unreadable)?;
    let size = file.metadata().ok().filter(|it| it.is_file()).map(|it| it.len());
    let path = path.as_str().or(source.rsplit('/').next().filter(|_| source != "-"));
    let (path, mut offset) = (path.ok_or_else(|| Error::invalid("standard input needs a --path"))?, 0);
    loop {
        let mut part = Vec::new();
        (&file).take(PART_BYTES).read_to_end(&mut part).map_err(unreadable)?;
        let arguments =
            json!({ "path": path, "base64": BASE64_STANDARD.encode(&part), "offset": offset, "size": size });
        let cut_short = |error: Error| error.during(format!("only the first {offset} bytes are stored"));
        let stored =
            api.call(UPLOAD, &arguments).await.map_err(|error| if offset > 0 { cut_short(error) } else { error })?;
        if (part.len() as u64) < PART_BYTES {
            return Ok(stored);
        }
        offset += PART_BYTES;
    }
}

/// Prints the bytes of a result.
pub fn print(base64: &str) -> Result<()> {
    terminal::print_bytes(&BASE64_STANDARD.decode(base64).map_err(|_| Error::upstream("the file is no valid base64"))?)
}
