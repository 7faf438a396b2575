//! What MCP's conformance suite tests: `conformance client MURRE URL` uses a server through a real Murre.
#![allow(clippy::unwrap_used)]

mod client;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [role, binary, url] if role == "client" => client::run(binary, url).await,
        _ => panic!("scripts/conformance runs this"),
    }
}
