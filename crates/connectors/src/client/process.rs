//! A server's program, and the watchdog that sees to it that nothing of it is left.
//!
//! The watchdog is a shell that leads the program's process group and reads from a pipe of Murre's. However Murre
//! ends, that pipe closes. It then ends the group, and on Linux whatever left the group but kept its environment.

use std::io::ErrorKind;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use murre_base::secrets::random_hex;
use murre_base::text::quote;
use murre_base::{Error, Result};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};
use tokio::time::timeout;

use crate::launch::Program;

const TREE: &str = "MCP_PROCESS_TREE";

/// A line asks for SIGTERM, and closing the pipe for SIGKILL. Without the line, Murre has died.
const WATCHDOG: &str = r#"
trap '' HUP INT TERM
signal() { kill -s "$1" $(grep -lsF "$2" /proc/[0-9]*/environ | cut -d/ -f3) 0; }
if read -r _; then signal TERM "$1"; read -r _; else signal TERM "$1"; sleep 1; fi
signal KILL "$1"
"#;

/// After its input is closed, and again after SIGTERM.
const TIME_TO_EXIT: Duration = Duration::from_millis(400);

pub struct Process {
    pub child: Child,
    watchdog: Child,
}

impl Process {
    pub fn start(program: &Program) -> Result<Self> {
        let tree = random_hex();
        let mut watchdog = Command::new("/bin/sh");
        watchdog
            .args(["-c", WATCHDOG, "murre-watchdog", &format!("{TREE}={tree}")])
            .env_clear()
            .env("PATH", "/usr/bin:/bin");
        watchdog.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let watchdog =
            watchdog.spawn().map_err(|error| Error::upstream(format!("/bin/sh cannot be started: {error}")))?;
        let group = watchdog.id().ok_or_else(|| Error::upstream("/bin/sh ended at once"))?;

        let mut command = Command::new(&program.command);
        command
            .args(&program.args)
            .env_clear()
            .envs(program.env.iter().map(|(name, value)| (name, value.expose())))
            .env(TREE, tree);
        command.process_group(group as i32).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(cwd) = &program.cwd {
            command.current_dir(cwd);
        }
        Ok(Self { child: command.spawn().map_err(|error| explain(program, &error))?, watchdog })
    }

    /// How the program ended, if it does so soon.
    pub async fn exit(&mut self) -> Option<String> {
        timeout(TIME_TO_EXIT, self.child.wait()).await.ok()?.ok().map(|status| format!("it ended with {status}"))
    }

    /// Call it once the program's input is closed.
    pub async fn end(mut self) {
        self.exit().await;
        if let Some(mut pipe) = self.watchdog.stdin.take() {
            let _ = pipe.write_all(b"\n").await;
            self.exit().await;
        }
        let _ = timeout(Duration::from_secs(2), self.watchdog.wait()).await;
        let _ = self.child.kill().await;
    }
}

fn explain(Program { command, cwd, .. }: &Program, error: &std::io::Error) -> Error {
    let install = match command.as_str() {
        "npx" | "node" | "npm" => "install Node.js",
        "uvx" | "uv" => "install uv",
        "docker" => "install Docker",
        _ => "install it",
    };
    match (error.kind(), cwd.as_ref().filter(|cwd| !Path::new(cwd).is_dir())) {
        (_, Some(cwd)) => {
            Error::upstream(format!("there is no folder {} to start it in", quote(cwd))).hint("correct its `cwd`")
        }
        (ErrorKind::NotFound, _) if command.contains('/') => {
            Error::upstream(format!("{} was not found", quote(command))).hint("check the path")
        }
        (ErrorKind::NotFound, _) => Error::upstream(format!("{} was not found on PATH", quote(command)))
            .hint(format!("{install}, or give the full path")),
        _ => Error::upstream(format!("{} cannot be run: {error}", quote(command)))
            .hint("check that it is a program, and executable"),
    }
}
