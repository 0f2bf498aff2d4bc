//! Reads, evaluates and prints, a line at a time.

use std::io::{self, BufRead};

use tallyheap::Runtime;

use super::Output;
use super::error::Error;
use super::toplevel::Toplevel;

/// Runs each line of `input`, and writes its results or its error to `out`. An unfinished line
/// goes on in the next, until one is blank.
pub fn repl(
    rt: &Runtime,
    mut input: impl BufRead,
    out: &mut Output,
    prompt: bool,
) -> io::Result<()> {
    let mut toplevel = Toplevel::new(rt);
    let (mut entry, mut first_line) = (String::new(), 1);
    for number in 1.. {
        if prompt {
            write!(out, "{}", if entry.is_empty() { "> " } else { ". " })?;
            out.flush()?;
        }
        let mut line = Vec::new();
        let ended = input.read_until(b'\n', &mut line)? == 0;
        if let Ok(line) = str::from_utf8(&line) {
            entry.push_str(line);
            let result = toplevel.parse(&entry, first_line).and_then(|items| {
                items.into_iter().try_for_each(|item| toplevel.run(item, out, true))
            });
            match result {
                Ok(()) => {}
                Err(Error::Syntax { unfinished: true, .. }) if !line.trim().is_empty() => continue,
                Err(Error::Io(error)) => return Err(error),
                Err(error) => writeln!(out, "{error}")?,
            }
        } else {
            writeln!(out, "{number}:1: syntax error: this line is not UTF-8")?;
        }
        if ended {
            break;
        }
        entry.clear();
        first_line = number + 1;
    }
    Ok(())
}
