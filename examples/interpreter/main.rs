//! An interpreter for a small parallel ML-like language, which is [`lang`] in `examples/workloads`.
//!
//! ```text
//! cargo run --release --example interpreter -- examples/interpreter/programs/fib.ml --stats
//! cargo run --release --example interpreter      # a REPL
//! ```

#![forbid(unsafe_code)]

#[cfg(test)]
mod tests;

use std::error::Error;
use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use tallyheap::Runtime;
use tallyheap_workloads::{common, lang};

/// Runs a program in a small parallel ML-like language.
#[derive(Parser)]
#[command(name = "interpreter")]
struct Args {
    /// The source file [default: a REPL on standard input]
    file: Option<PathBuf>,
    /// The number of processors [default: all that the system offers]
    #[arg(long, value_name = "N")]
    procs: Option<usize>,
    /// Print the heap's statistics to standard error at the end
    #[arg(long)]
    stats: bool,
}

fn run_file(rt: &Runtime, path: &Path, out: &mut lang::Output) -> Result<(), Box<dyn Error>> {
    let name = path.display();
    let source = fs::read_to_string(path).map_err(|e| format!("cannot read {name}: {e}"))?;
    lang::run_source(rt, &source, out).map_err(|error| match error {
        lang::Error::Io(error) => error.into(),
        error => format!("{name}:{error}").into(),
    })
}

fn run(args: &Args, out: &mut (impl Write + Send)) -> Result<(), Box<dyn Error>> {
    let rt = common::builder(args.procs).build()?;
    let result = match &args.file {
        Some(path) => run_file(&rt, path, out),
        None => {
            let input = io::stdin();
            lang::repl(&rt, input.lock(), out, input.is_terminal()).map_err(Into::into)
        }
    };
    if args.stats {
        eprintln!("{}", rt.stats());
    }
    result
}

fn main() -> ExitCode {
    common::exit_code("interpreter", run(&Args::parse(), &mut io::stdout()))
}
