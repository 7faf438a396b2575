//! The real binary on a scratch folder, with a scripted model and a shop, driven as a client would.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;

use reqwest::RequestBuilder;
use reqwest::header::HeaderMap;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use crate::{Database, Model, Outside, PATIENCE, Shop, client, until};

pub const OWNER: &str = "the-owner's-token-in-tests";

pub struct Murre {
    process: Option<Child>,
    client: reqwest::Client,
    pub binary: PathBuf,
    pub url: String,
    /// The server's whole environment, from its next start on.
    pub env: BTreeMap<String, String>,
    pub model: Arc<Model>,
    pub shop: Arc<Shop>,
    pub outside: Arc<Outside>,
    pub database: Arc<Database>,
    pub home: TempDir,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Value,
}

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Reply {
    pub async fn of(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        Self {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: response.json().await.unwrap(),
        }
    }

    #[track_caller]
    pub fn data(mut self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        self.body["data"].take()
    }

    /// Checks the error's code, and that its message or hint holds `words`.
    #[track_caller]
    pub fn is_refused(&self, code: &str, words: &str) {
        let error = &self.body["error"];
        let said = ["message", "hint"].map(|field| error[field].as_str().unwrap_or_default()).join("; ");
        assert!(error["code"] == code && said.contains(words), "expected {code} with {words:?}, not {}", self.body);
    }
}

impl Murre {
    /// Ready to [`boot`](Self::boot).
    pub async fn prepare(binary: &str) -> Self {
        let home = tempfile::tempdir().unwrap();
        let database = Database::new(&home.path().join("data"));
        Self::around(binary, home, database).await
    }

    /// The same, with a database that is [migrated](Database::migrated_by) already.
    pub async fn prepare_migrated(binary: &str) -> Self {
        let home = tempfile::tempdir().unwrap();
        let database = Database::migrated_by(binary, &home.path().join("data")).await;
        Self::around(binary, home, database).await
    }

    async fn around(binary: &str, home: TempDir, database: Database) -> Self {
        let model = Model::start().await;
        let shop = Shop::start().await;
        let outside = Outside::start().await;
        let fixed = [
            ("MURRE_OWNER_TOKEN", OWNER),
            ("MURRE_MODEL", "openai/scripted"),
            ("OPENAI_API_KEY", Model::KEY),
            ("OPENAI_BASE_URL", model.url()),
            ("BRAVE_API_URL", outside.url()),
            ("GOOGLE_API_URL", outside.url()),
            ("OPEN_METEO_URL", outside.url()),
            ("STRIPE_API_URL", outside.url()),
        ];
        let mut env = BTreeMap::from(fixed.map(|(name, value)| (name.to_owned(), value.to_owned())));
        env.extend(database.url().map(|url| ("MURRE_DATABASE_URL".into(), url)));
        Self {
            process: None,
            binary: binary.into(),
            client: client(),
            url: String::new(),
            env,
            model: model.into(),
            shop: shop.into(),
            outside: outside.into(),
            database: database.into(),
            home,
        }
    }

    /// A further node with a folder of its own, and the same settings, database, model and shop.
    pub fn another(&self) -> Self {
        Self {
            process: None,
            binary: self.binary.clone(),
            client: client(),
            url: String::new(),
            env: self.env.clone(),
            model: self.model.clone(),
            shop: self.shop.clone(),
            outside: self.outside.clone(),
            database: self.database.clone(),
            home: tempfile::tempdir().unwrap(),
        }
    }

    /// The same, with an empty database of its own.
    pub fn elsewhere(&self) -> Self {
        let mut other = self.another();
        other.database = Database::new(&other.data()).into();
        other.env.extend(other.database.url().map(|url| ("MURRE_DATABASE_URL".into(), url)));
        other
    }

    pub fn set(&mut self, name: &str, value: impl ToString) -> &mut Self {
        self.env.insert(name.into(), value.to_string());
        self
    }

    /// Puts the server's clock at `time`, from where it runs on. The first call must come before the start.
    pub fn set_clock(&mut self, time: &str) {
        let file =
            self.env.entry("MURRE_TEST_CLOCK".into()).or_insert(self.home.path().join("clock").display().to_string());
        let seen = format!("{file}.seen");
        let time = json!(time).to_string();
        std::fs::write(file, &time).unwrap();
        let begun = std::time::Instant::now();
        while !self.has_ended() && std::fs::read_to_string(&seen).ok().as_ref() != Some(&time) {
            assert!(begun.elapsed() < PATIENCE, "the server did not take the time");
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
    }

    /// Gives the server the keys that [`Outside`] takes.
    pub fn with_every_key(&mut self) -> &mut Self {
        self.set("BRAVE_API_KEY", Outside::KEY)
            .set("YOUTUBE_API_KEY", Outside::KEY)
            .set("GOOGLE_CLIENT_SECRET", Outside::KEY);
        self.set("STRIPE_SECRET_KEY", Outside::KEY).set("STRIPE_WEBHOOK_SECRET", Outside::KEY);
        self.set("GOOGLE_CLIENT_ID", Outside::CLIENT)
    }

    pub fn data(&self) -> PathBuf {
        self.home.path().join("data")
    }

    /// The binary as a user on this machine would run it, with none of the server's settings.
    pub fn command(&self, args: &[&str]) -> Command {
        self.program(&self.binary, args)
    }

    pub fn program(&self, program: &Path, args: &[&str]) -> Command {
        // A write past the limit of `cut_storage` then fails, in place of ending the process.
        let mut command = Command::new("/bin/sh");
        command.args(["-c", r#"trap '' XFSZ; exec "$0" "$@""#]).arg(program).args(args).current_dir(self.home.path());
        command
            .env_clear()
            .env("PATH", std::env::var("PATH").unwrap())
            .env("HOME", self.home.path())
            .env("MURRE_DATA", self.data());
        command.kill_on_drop(true).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub async fn cli(&self, args: &[&str]) -> Output {
        Output::of(&mut self.command(args), "").await
    }

    /// With the server's settings, as a command that works on the database needs them.
    pub async fn operator(&self, args: &[&str]) -> Output {
        Output::of(self.command(args).envs(&self.env), "").await
    }

    /// Starts the server, and does not wait until it is ready.
    pub fn launch(&mut self) -> &mut Child {
        let log = File::options().create(true).append(true).open(self.home.path().join("log")).unwrap();
        let _ = std::fs::remove_file(self.data().join("address"));
        let mut command = self.command(&["serve", "--listen", "127.0.0.1:0"]);
        self.process.insert(command.envs(&self.env).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap())
    }

    /// Starts the server. False if it ended before it was ready.
    pub async fn try_boot(&mut self) -> bool {
        let address = self.data().join("address");
        let process = self.launch();
        until("the server listens", async || address.exists() || process.try_wait().unwrap().is_some()).await;
        std::fs::read_to_string(&address).map(|url| self.url = url.trim().into()).is_ok()
    }

    pub async fn boot(&mut self) {
        assert!(self.try_boot().await, "the server did not start: {}", self.log());
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.home.path().join("log")).unwrap_or_default()
    }

    pub fn has_ended(&mut self) -> bool {
        self.process.as_mut().is_none_or(|process| process.try_wait().unwrap().is_some())
    }

    pub async fn kill(&mut self) {
        let _ = self.process.take().unwrap().kill().await;
    }

    pub async fn crash(&mut self) {
        self.kill().await;
        self.boot().await;
    }

    /// Sends SIGTERM, and returns once the server has begun to stop.
    pub async fn terminate(&self) {
        let before = self.log().matches("stopping").count();
        kill_process(self.pid(), Signal::TERM).unwrap();
        until("the server is stopping", async || self.log().matches("stopping").count() > before).await;
    }

    pub async fn stop(&mut self) {
        self.terminate().await;
        assert!(self.ended().await.success(), "{}", self.log());
    }

    /// Freezes the process with SIGSTOP. `false` lets it go on.
    pub fn freeze(&self, frozen: bool) {
        kill_process(self.pid(), if frozen { Signal::STOP } else { Signal::CONT }).unwrap();
    }

    pub async fn ended(&mut self) -> ExitStatus {
        tokio::time::timeout(PATIENCE, self.process.take().unwrap().wait()).await.unwrap().unwrap()
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.process.as_ref().unwrap().id().unwrap() as i32).unwrap()
    }

    /// Fills SQLite's disk, or takes PostgreSQL away. `false` undoes that.
    #[cfg(target_os = "linux")]
    pub fn cut_storage(&self, cut: bool) {
        use rustix::process::{Resource, Rlimit, prlimit};
        if self.database.url().is_some() {
            return self.database.set_reachable(!cut);
        }
        prlimit(Some(self.pid()), Resource::Fsize, Rlimit { current: cut.then_some(0), maximum: None }).unwrap();
    }

    pub fn request(&self, token: &str, operation: &str) -> RequestBuilder {
        self.client.post(format!("{}/api/v1/{operation}", self.url)).bearer_auth(token)
    }

    pub async fn get(&self, token: &str, path: &str) -> Reply {
        Reply::of(self.client.get(format!("{}{path}", self.url)).bearer_auth(token)).await
    }

    /// One line of `/metrics`, by what stands before its value. A counter that has not begun is 0.
    pub async fn metric(&self, name: &str) -> f64 {
        let all = self.client.get(format!("{}/metrics", self.url)).bearer_auth(OWNER).send().await.unwrap();
        let all = all.error_for_status().unwrap().text().await.unwrap();
        all.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok()).unwrap_or(0.0)
    }

    pub async fn post_as(&self, token: &str, operation: &str, input: Value) -> Reply {
        Reply::of(self.request(token, operation).json(&input)).await
    }

    pub async fn post(&self, operation: &str, input: Value) -> Reply {
        self.post_as(OWNER, operation, input).await
    }

    pub async fn ok(&self, operation: &str, input: Value) -> Value {
        let reply = self.post(operation, input).await;
        assert_eq!(reply.status, 200, "{operation}: {}\n{}", reply.body, self.log());
        reply.data()
    }

    /// Connects the shop with these grants. The `assistant` may use every tool, at this `level`.
    pub async fn connect(&self, level: &str, tools: Value) {
        self.connect_as(self.shop.entry(), tools).await;
        self.ok("agent/update", json!({ "name": "assistant", "approval": level })).await;
    }

    pub async fn connect_as(&self, entry: Value, tools: Value) {
        let named = json!({ "name": entry["name"] });
        self.ok("server/add", entry).await;
        let tested = self.ok("server/test", json!({ "name": named["name"], "timeout_seconds": 30 })).await;
        assert_eq!(tested["ok"], true, "{tested}");
        self.ok("server/allow", json!({ "name": named["name"], "tools": tools })).await;
        self.ok("server/enable", named).await;
    }

    pub async fn ask(&self, prompt: &str) -> Value {
        self.ask_with(prompt, json!({})).await
    }

    pub async fn ask_with(&self, prompt: &str, mut more: Value) -> Value {
        more["prompt"] = prompt.into();
        more.as_object_mut().unwrap().entry("wait_seconds").or_insert(PATIENCE.as_secs().into());
        self.ok("agent/ask", more).await
    }

    /// Returns as soon as the message is accepted.
    pub async fn begin(&self, prompt: &str) -> Value {
        self.ask_with(prompt, json!({ "wait_seconds": 0 })).await
    }

    /// The run, once it is waiting or over.
    pub async fn settled(&self, run: &Value) -> Value {
        self.ok("run/wait", json!({ "id": run["run"], "wait_seconds": PATIENCE.as_secs() })).await
    }

    /// Decides what a run waits for, and returns the run once it has settled again.
    pub async fn decide(&self, run: &Value, decision: &str) -> Value {
        self.ok("approval/decide", json!({ "id": run["approval"], "decision": decision })).await;
        self.settled(run).await
    }

    /// The oldest question of a server, once there is one.
    pub async fn question(&self) -> Value {
        let oldest = async || self.ok("server/questions", json!({})).await["questions"].get(0).cloned();
        until("a server asks", async || oldest().await.is_some()).await;
        oldest().await.unwrap()
    }

    pub async fn token(&self, scopes: &[&str]) -> String {
        self.ok("token/create", json!({ "name": "test", "scopes": scopes })).await["token"].as_str().unwrap().into()
    }

    /// Makes a member's account, and returns its token.
    pub async fn member(&self, name: &str) -> String {
        self.ok("account/create", json!({ "name": name })).await["token"].as_str().unwrap().into()
    }

    /// The audit records that `filter` finds, oldest first.
    pub async fn records(&self, filter: Value) -> Vec<Value> {
        self.ok("audit/list", filter).await["records"].as_array().unwrap().iter().rev().cloned().collect()
    }
}

impl Output {
    pub async fn of(command: &mut Command, input: impl AsRef<[u8]>) -> Self {
        let mut child = command.spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(input.as_ref()).await;
        let output = tokio::time::timeout(PATIENCE, child.wait_with_output()).await.unwrap().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap(), stdout, stderr }
    }

    /// Checks the exit status, and that stdout or stderr holds `words`.
    #[track_caller]
    pub fn is(&self, code: i32, words: &str) -> &Self {
        assert!(
            self.code == code && (self.stdout.contains(words) || self.stderr.contains(words)),
            "expected {code} with {words:?}, not {self:#?}"
        );
        self
    }
}
