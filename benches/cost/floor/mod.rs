//! The floor: the least that a durable turn takes on Murre's own stack, in a process of its own.
//!
//! It checks a token, stores the message, asks the model, stores the call, makes it, asks again and stores the answer.
//! It has no accounts, decision, audit record, budget or recovery.

mod journal;
mod model;
mod relay;
mod tools;

use std::path::PathBuf;
use std::process::Stdio;

use murre_testkit::{Model, Murre, OWNER};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::process::Process;

pub use relay::serve;

/// The word that makes this program the relay.
pub const SERVE: &str = "--serve-floor";

#[derive(Serialize, Deserialize)]
struct Config {
    token: String,
    model_url: String,
    model_key: String,
    shop: tools::Program,
    database: PathBuf,
}

pub struct Floor {
    /// The relay takes Murre's requests, so the same client serves for both.
    pub client: Murre,
    database: PathBuf,
    child: Child,
}

impl Floor {
    /// It uses the model and the shop of `murre`.
    pub async fn beside(murre: &Murre) -> Self {
        let mut client = murre.another();
        let config = Config {
            token: OWNER.into(),
            model_url: murre.model.url().into(),
            model_key: Model::KEY.into(),
            shop: serde_json::from_value(murre.shop.entry()).unwrap(),
            database: client.home.path().join("floor.db"),
        };
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args([SERVE, &serde_json::to_string(&config).unwrap()]).stdout(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        client.url = lines.next_line().await.unwrap().expect("the floor's address");
        Self { client, database: config.database, child }
    }

    pub fn process(&self) -> Process {
        Process(self.child.id().unwrap())
    }

    pub fn stored_rows(&self) -> u32 {
        let connection = rusqlite::Connection::open(&self.database).unwrap();
        connection.query_one("SELECT COUNT(*) FROM journal", [], |row| row.get(0)).unwrap()
    }
}
