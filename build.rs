//! Has the linker put the code that a start runs side by side.
//!
//! Linux maps a program 64 KiB or more at a time. Scattered, the tenth of Murre that a start runs would bring in three
//! quarters of it. `scripts/layout` makes the list; one that is out of date costs only memory.

use std::{env, fs, io};

fn main() -> io::Result<()> {
    const LIST: &str = "scripts/layout.txt";
    println!("cargo::rerun-if-changed={LIST}");
    let get = |name| env::var(name).unwrap_or_default();
    // Not every linker reads such a script.
    let has_usual_linker = get("RUSTC_LINKER").is_empty() && !get("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if get("PROFILE") == "release" && get("TARGET").ends_with("-linux-gnu") && has_usual_linker {
        let list = fs::read_to_string(LIST)?;
        let sections: String = list.lines().map(|name| format!(".text.{name}* .text.unlikely.{name}*\n")).collect();
        let script = format!("{}/layout.ld", get("OUT_DIR"));
        fs::write(&script, format!("SECTIONS {{ .text.start : {{ *({sections}) }} }} INSERT BEFORE .text;"))?;
        println!("cargo::rustc-link-arg-bins=-T{script}");
    }
    Ok(())
}
