//! Printing and asking. Models and tools write much of what is printed, and none of it may steer the terminal.

use std::fmt::Display;
use std::io::{IsTerminal, Write, stderr, stdin, stdout};

use murre_base::text::is_hidden;
use murre_base::{Error, Result};

/// Prints a line of the result.
pub fn say(line: impl Display) {
    print(&format!("{line}\n"));
}

/// A pipe gets the text as it is. One that has closed is no error: its reader has had enough.
pub fn print(text: &str) {
    let mut out = stdout();
    let _ = if out.is_terminal() { out.write_all(harmless(text).as_bytes()) } else { out.write_all(text.as_bytes()) };
    let _ = out.flush();
}

pub fn print_bytes(bytes: &[u8]) -> Result<()> {
    if stdout().is_terminal() {
        return Err(Error::invalid("it is not text, and this is a terminal").hint("add: > FILE"));
    }
    let mut out = stdout();
    out.write_all(bytes)
        .and_then(|()| out.flush())
        .map_err(|error| Error::internal(format!("it cannot be written: {error}")))
}

/// Prints a line for the person that is no part of the result.
pub fn note(line: impl Display) {
    let _ = writeln!(stderr(), "{}", harmless(&line.to_string()));
}

pub fn complain(error: &Error) {
    note(format_args!("error: {error}"));
    error.hint.iter().for_each(|hint| note(format_args!("hint: {hint}")));
}

/// With escapes in place of what would move the cursor, reorder the line, or not be seen at all.
pub fn harmless(text: &str) -> String {
    // Answers are printed here too, and emoji and some scripts need these.
    let is_joiner = |c| matches!(c, '\u{200c}' | '\u{200d}' | '\u{fe0f}');
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_hidden(c) && !is_joiner(c) {
            shown.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            shown.push(c);
        }
    }
    shown
}

pub fn is_attended() -> bool {
    stdin().is_terminal() && stderr().is_terminal()
}

/// One line of input, without the space around it. None at the end of the input.
pub async fn ask(question: &str) -> Option<String> {
    let _ = write!(stderr(), "{} ", harmless(question));
    let line = tokio::task::spawn_blocking(|| stdin().lines().next()).await;
    Some(line.ok()??.ok()?.trim_start_matches('\u{feff}').trim().into())
}

/// Asks until the answer is one of `choices`, or the beginning of just one. A blank answer is the `default`, if any.
pub async fn choose<'a>(question: &str, choices: &[&'a str], default: Option<&'a str>) -> Option<&'a str> {
    let offer = format!(
        "{question} ({}){}",
        choices.join(", "),
        default.map_or(":".into(), |default| format!(" [{default}]:"))
    );
    loop {
        let answer = ask(&offer).await?.to_lowercase();
        match choices.iter().filter(|choice| choice.starts_with(&answer)).collect::<Vec<_>>()[..] {
            _ if answer.is_empty() && default.is_some() => return default,
            [only] if !answer.is_empty() => return Some(only),
            _ => {}
        }
    }
}

/// On a terminal, what is typed is not shown.
pub async fn ask_secret(question: &str) -> Option<String> {
    if is_attended() {
        rpassword::prompt_password(format!("{question} ")).ok().map(|line| line.trim().into())
    } else {
        ask(question).await
    }
}

pub fn read_input() -> Result<String> {
    crate::typed::read(stdin()).map_err(|error| error.during("standard input"))
}
