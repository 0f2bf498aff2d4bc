//! `tallyheap strip`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Duration;

use tallyheap_analysis as analysis;
use tallyheap_format::{self as format, Reduction};

use crate::duration;
use crate::input::Input;
use crate::message::{Failure, say};
use crate::output::Output;
use crate::progress::Progress;

/// Make a trace small, keeping the allocations that are alive at its end, its totals and its peak
#[derive(clap::Args)]
#[command(after_help = "A DURATION is like 60 (seconds), 250ms, 60s, 1m, 1.5h or 2d.")]
pub struct Strip {
    /// The recording, or - for standard input
    file: PathBuf,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Also keep the allocations that lived at least this long
    #[arg(long, value_name = "DURATION", value_parser = duration::parse, allow_hyphen_values = true)]
    threshold: Option<Duration>,
    /// Merge the others into one synthetic allocation for each site and interval
    #[arg(long, value_name = "DURATION", value_parser = duration::parse_positive)]
    #[arg(allow_hyphen_values = true)]
    interval: Option<Duration>,
    /// What a site's level in an interval is
    #[arg(long, default_value = "max", requires = "interval")]
    combine: Combine,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Combine {
    /// The most bytes that it held, so that no spike is lost
    Max,
    /// The mean over time
    Mean,
}

impl Strip {
    pub fn run(self) -> Result<(), Failure> {
        let input = Input::open(&self.file)?;
        let output = Output::to(&self.output, &[&input])?;
        if output.is_stdout() && io::stdout().is_terminal() {
            return Err(Failure::new("a recording is binary: send it to a file or a pipe"));
        }
        let stripped = self.options().read(input.reader());
        let stripped = stripped.map_err(|cause| input.failure("strip", cause))?;
        input.warn_if_incomplete(stripped.source());
        let reduction = *stripped.reduction();
        output.write(|out| stripped.write(Progress::new(out, "writing", None)))?;
        if io::stderr().is_terminal() {
            say(summary(&reduction));
        }
        Ok(())
    }

    fn options(&self) -> analysis::Strip {
        let combine = match self.combine {
            Combine::Max => format::Combine::Max,
            Combine::Mean => format::Combine::Mean,
        };
        let strip = analysis::Strip::new();
        let strip = self.threshold.map_or(strip, |threshold| strip.threshold(threshold));
        self.interval.map_or(strip, |interval| strip.interval(interval, combine))
    }
}

fn summary(reduction: &Reduction) -> String {
    let fate = if reduction.interval_micros.is_some() { "merged" } else { "removed" };
    let (kept, removed) = (reduction.kept.allocations, reduction.removed.allocations);
    format!("allocations: {kept} kept, {removed} {fate}")
}
