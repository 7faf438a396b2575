//! The `murre` command.

fn main() -> std::process::ExitCode {
    murre::command_line()
}
