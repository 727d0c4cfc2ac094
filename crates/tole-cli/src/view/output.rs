//! Writing to the standard streams, which may be closed or full.

use std::fmt::Display;
use std::io::{ErrorKind, Write, stderr, stdout};

use console::Term;
use serde::Serialize;

use super::text::is_unsafe;
use crate::exit::Failure;

const USUAL_WIDTH: usize = 80;

/// A reader that has left, as `head` does, is no failure.
pub(crate) fn print(text: &str) -> Result<(), Failure> {
    let mut stdout = stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::failed(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// JSON allows some control characters as they are, so those are escaped here.
pub(crate) fn print_json(value: &impl Serialize) -> Result<(), Failure> {
    let json = serde_json::to_string(value).map_err(Failure::failed)?;
    let mut safe = String::with_capacity(json.len() + 1);
    for character in json.chars() {
        match is_unsafe(character) {
            true => safe += &format!("\\u{:04x}", u32::from(character)),
            false => safe.push(character),
        }
    }
    print(&(safe + "\n"))
}

/// A line on standard error.
pub(crate) fn note(line: impl Display) {
    write_stderr(&format!("{line}\n"));
}

pub(super) fn write_stderr(text: &str) {
    let _nowhere_to_say_so = stderr().write_all(text.as_bytes());
}

pub(super) fn width(terminal: &Term) -> usize {
    terminal.size_checked().map_or(USUAL_WIDTH, |(_, columns)| columns.into())
}
