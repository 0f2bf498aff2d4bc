//! Counts the words of text files in a persistent index, which it builds in parallel, and shows
//! what that cost to the byte.
//!
//! ```text
//! cargo run --release --example word_index -- README.md docs --top 20
//! ```
//!
//! Start with [`build`], which has the forks and the loop, and [`index`], which has the heap types.

#![forbid(unsafe_code)]

mod build;
mod encoding;
mod files;
mod index;
mod report;
#[cfg(test)]
mod tests;
mod words;

use std::error::Error;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use tallyheap::Runtime;

/// Prints the commonest words as `COUNT WORD` lines, then the heap's accounting.
///
/// A word is a run of Unicode letters and digits, lower-cased. Text is UTF-8, and any other bytes
/// end a word. UTF-16 and UTF-32 are read if they begin with a byte order mark.
#[derive(Parser)]
#[command(name = "word_index")]
struct Args {
    /// Text files, or folders to search. Links and special files inside a folder are skipped
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// How many words to print
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// The number of processors [default: all that the system offers]
    #[arg(long, value_name = "N")]
    procs: Option<usize>,
}

fn run(args: &Args, out: &mut (impl Write + Send)) -> Result<(), Box<dyn Error>> {
    let mut builder = Runtime::builder().size_histogram(true);
    if let Some(procs) = args.procs {
        builder = builder.procs(procs);
    }
    let rt = builder.build()?;
    let texts = files::read_all(&args.paths)?;

    // The index lives on the run's heap, so it is printed before the run ends.
    rt.run(|t| report::words(out, build::index(t, &texts, build::GRAIN), args.top))?;
    report::accounting(out, &rt)?;
    Ok(out.flush()?)
}

fn main() -> ExitCode {
    let Err(error) = run(&Args::parse(), &mut BufWriter::new(io::stdout())) else {
        return ExitCode::SUCCESS;
    };
    // A reader that stops early, as `head` does, is no failure.
    if error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    eprintln!("word_index: {error}");
    ExitCode::FAILURE
}
