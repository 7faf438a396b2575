//! `murre account export`: all that an account has, as files that other programs read. It needs only the API.

use std::fs::{DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Args;
use murre_base::{Error, Kind, Result};
use serde_json::{Value, json};

use super::api::Api;
use super::show::items;
use super::{Exit, say};

/// Each file, the operation whose pages go into it, and the field that holds them, unless the whole result is meant.
const PAGED: [(&str, &str, &str); 15] = [
    ("account.jsonl", "account/get", ""),
    ("agents.jsonl", "agent/list", "agents"),
    ("audit.jsonl", "audit/export", "lines"),
    ("billing.jsonl", "billing/get", "entries"),
    ("calendar.ics", "calendar/export", "text"),
    ("config.json", "server/export", ""),
    ("contacts.vcf", "contacts/export", "text"),
    ("mail-setup.jsonl", "mail/status", ""),
    ("phone.jsonl", "phone/status", ""),
    ("remembered.jsonl", "approval/remembered", ""),
    ("rooms.jsonl", "room/list", "rooms"),
    ("schedules.jsonl", "schedule/list", "schedules"),
    ("tokens.jsonl", "token/list", "tokens"),
    ("webhooks.jsonl", "webhook/list", "webhooks"),
    ("work.jsonl", "work/list", ""),
];

#[derive(Args)]
pub struct Export {
    /// A new folder.
    folder: PathBuf,
}

impl Export {
    pub async fn run(self, api: &Api) -> Result<Exit> {
        DirBuilder::new().mode(0o700).create(&self.folder).map_err(|error| self.unwritten(error))?;
        for (file, operation, field) in PAGED {
            self.save(api, file, (operation, field), [json!({})]).await?;
        }
        self.save(api, "tasks.jsonl", ("tasks/list", "tasks"), [false, true].map(|done| json!({ "done": done })))
            .await?;
        let by_id = |all: Vec<Value>| all.into_iter().map(|it| json!({ "id": it["id"] }));
        self.save(api, "notes.jsonl", ("notes/read", ""), by_id(list(api, "notes/list", "notes").await?)).await?;
        self.save(api, "threads.jsonl", ("inbox/read", ""), by_id(list(api, "inbox/list", "threads").await?)).await?;
        for file in list(api, "files/list", "files").await? {
            let path = file["path"].as_str().filter(|path| path.split('/').all(|name| !["", ".."].contains(&name)));
            let path = path.ok_or_else(|| Error::upstream("a file's path leads out of its folder"))?;
            self.save(api, &format!("files/{path}"), (super::files::DOWNLOAD, "base64"), [json!({ "path": path })])
                .await?;
        }
        say(format_args!(
            "The account is in {}. Mail comes by IMAP, and the computer's files with shell/copy_out.",
            self.folder.display()
        ));
        Ok(Exit::Done)
    }

    async fn save(
        &self,
        api: &Api,
        name: &str,
        (operation, field): (&str, &str),
        each: impl IntoIterator<Item = Value>,
    ) -> Result<()> {
        let path = self.folder.join(name);
        let opened =
            std::fs::create_dir_all(path.parent().unwrap_or(&self.folder)).and_then(|()| File::create_new(&path));
        let mut file = opened.map_err(|error| self.unwritten(error).during(name))?;
        for arguments in each {
            let writing = pages(api, operation, arguments, |page| {
                let bytes = match &page[field] {
                    Value::String(text) if field == "base64" => BASE64_STANDARD.decode(text).unwrap_or_default(),
                    Value::String(text) => text.clone().into(),
                    Value::Array(all) => all.iter().map(|it| format!("{it}\n")).collect::<String>().into(),
                    _ => format!("{page}\n").into(),
                };
                file.write_all(&bytes).map_err(|error| self.unwritten(error))
            });
            writing.await?;
        }
        Ok(())
    }

    fn unwritten(&self, error: std::io::Error) -> Error {
        Error::conflict(format!("{} cannot be written: {error}", self.folder.display()))
    }
}

async fn list(api: &Api, operation: &str, field: &str) -> Result<Vec<Value>> {
    let mut all = Vec::new();
    let take = |page: &Value| {
        all.extend(items(&page[field]).cloned());
        Ok(())
    };
    pages(api, operation, json!({}), take).await.map(|()| all)
}

/// Past the token's rate, it waits.
async fn pages(
    api: &Api,
    operation: &str,
    mut arguments: Value,
    mut take: impl FnMut(&Value) -> Result<()>,
) -> Result<()> {
    loop {
        let page: Value = match api.call(operation, &arguments).await {
            Err(Error { kind: Kind::RateLimited, retry_after: Some(seconds), .. }) => {
                tokio::time::sleep(Duration::from_secs(seconds.into())).await;
                continue;
            }
            page => page.map_err(|error| error.during(operation))?,
        };
        take(&page)?;
        match (&page["next"], &page["next_offset"]) {
            (Value::String(next), _) => arguments["cursor"] = next.as_str().into(),
            (_, Value::Number(offset)) => arguments["offset"] = offset.clone().into(),
            _ => return Ok(()),
        }
    }
}
