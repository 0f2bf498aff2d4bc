//! `tallyheap export`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use tallyheap_analysis::export;

use crate::input::Input;
use crate::message::Failure;
use crate::output::Output;

/// Convert a recording for another tool
#[derive(clap::Args)]
pub struct Export {
    /// The recording, or - for standard input
    file: PathBuf,
    /// The format to write
    #[arg(long)]
    format: Format,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// Objects and bytes, allocated and at the peak, for `go tool pprof`
    Pprof,
    /// Bytes at the peak, as folded stacks for flame graphs
    Folded,
}

impl Export {
    pub fn run(self) -> Result<(), Failure> {
        let input = Input::open(&self.file)?;
        let output = Output::to(&self.output, &[&input])?;
        if self.format == Format::Pprof && output.is_stdout() && io::stdout().is_terminal() {
            return Err(Failure::new("pprof is a binary format: send it to a file or a pipe"));
        }
        let recording = input.read()?;
        if recording.profile().is_none() {
            input.warn("the recording has no profile, so the export has nothing at the peak");
        }
        output.write(|out| match self.format {
            Format::Pprof => export::pprof(&recording, out),
            Format::Folded => export::folded(&recording, out),
        })
    }
}
