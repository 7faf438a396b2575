//! The `murre` command.

/// It also serves SQLite. A program that embeds Murre keeps its own.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    murre::command_line()
}
