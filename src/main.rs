//! Murre: AI agents that you can leave alone with your tools.

mod cli;
mod environment;
mod folder;
mod instance;
mod typed;

fn main() -> std::process::ExitCode {
    cli::main()
}
