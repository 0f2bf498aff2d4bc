//! Folded stacks, the input of flame graphs.

use std::io::{self, Write};

use super::stack::StackFrame;
use crate::Recording;

/// Writes a line for each site that holds bytes at the peak: its scopes from the outermost and then
/// the site, divided by semicolons; a space; and the bytes.
///
/// # Errors
/// If `out` fails. It should have a buffer.
pub fn folded(recording: &Recording, mut out: impl Write) -> io::Result<()> {
    let names = recording.names();
    for figures in recording.site_figures().iter().filter(|site| site.bytes_at_peak > 0) {
        let site = names.site(figures.site);
        let scopes = names.chain(site.scope).map(|scope| StackFrame::of_scope(names, scope));
        let frames = [StackFrame::of_site(names, site)].into_iter().chain(scopes);
        // The format has no escapes, and the type of an array has a semicolon.
        let mut stack: Vec<_> = frames.map(|frame| frame.name.replace(';', ",")).collect();
        stack.reverse();
        // Some readers would take the line for a comment.
        let guard = if stack[0].trim_start().starts_with('#') { "\\" } else { "" };
        writeln!(out, "{guard}{} {}", stack.join(";"), figures.bytes_at_peak)?;
    }
    out.flush()
}
