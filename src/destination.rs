//! Which instance the CLI and the MCP bridge are meant to reach.

use murre_base::secrets::Secret;
use murre_base::text::quote;
use murre_base::{Error, Result, http};
use reqwest::Url;
use serde::{Deserialize, Serialize};

use crate::environment;
use crate::folder::{self, Folder};

pub enum Destination {
    Given(Saved),
    /// The data folder's instance, whose token is in that folder. The environment may say where it is.
    Own {
        folder: Folder,
        at: Option<Url>,
    },
}

/// What `murre login` keeps.
#[derive(Serialize, Deserialize)]
pub struct Saved {
    pub url: String,
    pub token: Secret,
}

impl Destination {
    /// The environment's instance, else the one logged in to, else the data folder's.
    pub fn find() -> Result<Self> {
        let port = environment::text("MURRE_PORT").map(|port| {
            let number = port.parse::<std::num::NonZeroU16>();
            number
                .map(|port| format!("http://127.0.0.1:{port}"))
                .map_err(|_| Error::invalid(format!("MURRE_PORT is no port: {}", quote(&port))))
        });
        let at = match (environment::text("MURRE_URL").or(port.transpose()?), environment::secret("MURRE_TOKEN")) {
            (Some(url), Some(token)) => return Ok(Self::Given(Saved { url, token })),
            (None, Some(_)) => {
                return Err(Error::invalid("MURRE_TOKEN is set, but not where to send it")
                    .hint("set MURRE_URL or MURRE_PORT too"));
            }
            (url, None) => url.map(|url| address(&url)).transpose()?,
        };
        let folder = Folder::find()?;
        let login = saved(&folder)?.filter(|saved| at.is_none() || address(&saved.url).ok() == at);
        Ok(login.map_or(Self::Own { folder, at }, Self::Given))
    }
}

pub fn no_token_for(url: &Url) -> Error {
    Error::invalid(format!("there is no token for {url}")).hint("set MURRE_TOKEN, or run `murre login URL`")
}

pub fn address(url: &str) -> Result<Url> {
    http::address(url, environment::text("ALLOW_INSECURE_HTTP").is_some_and(|value| value.eq_ignore_ascii_case("true")))
}

fn saved(folder: &Folder) -> Result<Option<Saved>> {
    let damaged = |_| {
        Error::internal(format!("{} is damaged", folder.path(folder::LOGIN).display())).hint("run `murre login` again")
    };
    folder.read(folder::LOGIN)?.map(|text| serde_json::from_str(&text).map_err(damaged)).transpose()
}
