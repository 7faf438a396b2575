//! The built binary, from outside. With `MURRE_TEST_DATABASE_URL` set, every test runs on PostgreSQL.
#![allow(clippy::unwrap_used)]

mod accounts;
mod api;
mod apply;
mod approvals;
mod audit;
mod billing;
mod brakes;
mod channels;
mod cli;
#[cfg(target_os = "linux")]
mod computer;
mod connections;
mod delegation;
mod desk;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod disk;
mod exposure;
mod folders;
mod history;
mod inbox;
mod install;
#[cfg(target_os = "linux")]
mod isolation;
mod kept;
mod layers;
mod long_threads;
mod mail;
mod manual;
mod memory;
mod monitoring;
mod namesakes;
mod nodes;
mod openai;
mod oversight;
mod peers;
mod providers;
mod queue;
mod recovery;
mod rehearsal;
mod rooms;
mod rules;
mod schedules;
mod scopes;
mod services;
mod sharing;
mod snapshots;
mod sso;
mod start;
mod storage;
mod storm;
mod strain;
mod team;
mod traces;
mod turns;
mod web;
mod work;

use murre_testkit::Murre;
use serde_json::{Value, json};

/// What a model is told ahead of a result, when its run's earlier calls reached another process.
const RESTARTED: &str = "[This server was restarted after your earlier calls to it, and before this one. \
                         What it held only in memory, such as an open page or a sign-in, may be gone.]";

async fn prepare() -> Murre {
    Murre::prepare_migrated(env!("CARGO_BIN_EXE_murre")).await
}

/// Lets a test of faults run the binary that `MURRE_BIN` names, such as a release build.
fn use_named_binary(murre: &mut Murre) {
    if let Some(binary) = std::env::var_os("MURRE_BIN").filter(|path| !path.is_empty()) {
        murre.binary = binary.into();
    }
}

async fn start() -> Murre {
    let mut murre = prepare().await;
    murre.boot().await;
    murre
}

/// With the shop's `look` allowed as a read, `refund` as a write and `erase` as irreversible.
async fn with_shop(level: &str) -> Murre {
    let murre = start().await;
    murre.connect(level, grants()).await;
    murre
}

fn grants() -> Value {
    json!([{ "name": "look", "effect": "read" }, { "name": "refund" }, { "name": "erase", "effect": "irreversible" }])
}

/// A line of the model's script that calls a tool of the shop.
fn call(tool: &str, id: &str) -> String {
    format!("call shop_{tool} {}\n", json!({ "id": id }))
}

fn call_then(tool: &str, id: &str, then: &str) -> String {
    format!("call shop_{tool} {}\n", json!({ "id": id, "then": then }))
}

/// One field of each record in a list, as text.
fn column(list: &Value, field: &str) -> Vec<String> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|record| record[field].as_str().map_or(record[field].to_string(), Into::into))
        .collect()
}

/// What each message of the model's last request says, without the time that Murre adds.
fn contents_shown(murre: &Murre) -> Vec<String> {
    let contents = column(&murre.model.last_request()["messages"], "content");
    contents.iter().map(|content| content.split("\n\n[Sent ").next().unwrap().into()).collect()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}

#[track_caller]
fn assert_holds(value: &Value, words: &str) {
    assert!(value.as_str().map_or(value.to_string(), Into::into).contains(words), "{words:?} is not in {value}");
}
