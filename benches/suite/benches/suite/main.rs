//! Runs whole programs on tallyheap and on its peers, and judges the ratios against the targets.
//!
//! ```text
//! cargo bench -p tallyheap-suite -- --help
//! ```

#![deny(unsafe_code)]

mod chart;
mod contender;
mod measure;
mod options;
mod process;
mod tables;
mod targets;

use std::error::Error;
use std::process::ExitCode;
use std::{fs, io};

use clap::Parser;
use tallyheap_suite::Job;

use self::contender::Contender;
use self::measure::Referee;
use self::options::{Options, Part};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The scale of the first check of the outputs, which finds most faults before any long run.
const TRIAL_SCALE: f64 = 0.002;

fn run(options: &Options) -> Result<()> {
    let (programs, mut peers) = (options.programs(), options.peers());
    if !options.runs(Part::Peers) {
        peers.clear();
    }
    if peers.contains(&Contender::Java) && !contender::compile_java()? {
        eprintln!("suite: Java is skipped, because there is no `javac` on the PATH");
        peers.retain(|&peer| peer != Contender::Java);
    }
    let jobs = |scale| {
        let threads = &options.threads;
        programs.iter().flat_map(move |&program| {
            threads.iter().map(move |&threads| Job { program, threads, scale })
        })
    };

    let mut referee = Referee::new(options.rounds, options.baseline.clone());
    let baseline = options.baseline.is_some().then_some(Contender::Baseline);
    for job in jobs(TRIAL_SCALE) {
        for (contender, job) in contender::field(job, &[&peers, baseline.as_slice()].concat()) {
            referee.run(contender, job)?;
        }
    }

    let out = &mut io::stdout();
    let mut verdicts = Vec::new();
    if options.runs(Part::Peers) {
        let rows = tables::peers(out, &mut referee, jobs(options.scale), &peers)?;
        verdicts.extend(targets::against_peers(&rows, &options.threads));
        verdicts.extend(targets::speed_ups(&rows));
        if let Some(path) = &options.chart {
            fs::write(path, chart::draw(&rows, &options.threads)?)
                .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        }
    }
    if options.runs(Part::Workers) {
        verdicts.extend(tables::workers(out, &mut referee, &programs, options.scale)?);
    }
    if options.runs(Part::Growth) {
        verdicts.extend(tables::growth(out, &mut referee, jobs(options.scale))?);
    }
    if baseline.is_some() {
        let jobs = jobs(options.scale);
        verdicts.extend(tables::baseline(out, &mut referee, jobs, &options.threads)?);
    }
    Ok(tables::verdicts(out, &verdicts)?)
}

fn main() -> ExitCode {
    let Err(error) = run(&Options::parse()) else { return ExitCode::SUCCESS };
    if error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    eprintln!("suite: {error}");
    ExitCode::FAILURE
}
