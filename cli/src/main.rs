//! The `tallyheap` command. Each subcommand is a module; `docs/command.md` is the reference.
#![forbid(unsafe_code)]

mod export;
mod files;
mod input;
mod message;
mod output;
mod record;
mod report;

use std::process::ExitCode;

use clap::Parser;

/// Explains why a program built on tallyheap takes so much memory
#[derive(Parser)]
#[command(name = "tallyheap", version)]
enum Command {
    Record(record::Record),
    Report(report::Report),
    Export(export::Export),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Record(command) => command.run(),
        Command::Report(command) => command.run().map(|()| ExitCode::SUCCESS),
        Command::Export(command) => command.run().map(|()| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|failure| failure.announce())
}
