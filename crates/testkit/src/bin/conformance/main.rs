//! What MCP's conformance suite tests: `conformance client MURRE URL` uses a server through a real Murre, and
//! `conformance server MURRE FILE` serves the suite's tools through one.
#![allow(clippy::unwrap_used)]

mod client;
mod server;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [role, binary, url] if role == "client" => client::run(binary, url).await,
        [role, binary, file] if role == "server" => server::run(binary, file).await,
        _ => panic!("scripts/conformance runs this"),
    }
}
