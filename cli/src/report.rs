//! `tallyheap report`.

use std::path::PathBuf;

use tallyheap_analysis::{self as analysis, Comparison};

use crate::files::is_dash;
use crate::input::Input;
use crate::message::Failure;
use crate::output::Output;

/// Say what a recorded program held at its peak, and why
#[derive(clap::Args)]
pub struct Report {
    /// The recording, or - for standard input
    file: PathBuf,
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
    /// Write a self-contained page instead of text, to a file or to - for standard output
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
    /// Show what has changed since this earlier recording
    #[arg(long, value_name = "OLD")]
    baseline: Option<PathBuf>,
}

enum Style {
    Text,
    Json,
    Html,
}

impl Report {
    pub fn run(self) -> Result<(), Failure> {
        if is_dash(&self.file) && self.baseline.as_deref().is_some_and(is_dash) {
            return Err(Failure::new("FILE and --baseline cannot both be standard input"));
        }
        let new = Input::open(&self.file)?;
        let old = self.baseline.as_deref().map(Input::open).transpose()?;
        let outputs = self.outputs(&Vec::from_iter([&new].into_iter().chain(&old)))?;

        let new = analysis::Report::new(&new.read()?);
        let comparison = match old {
            Some(old) => Some(Comparison::new(&new, &analysis::Report::new(&old.read()?))),
            None => None,
        };
        outputs.into_iter().try_for_each(|(style, output)| {
            output.write_text(&match (style, &comparison) {
                (Style::Text, None) => new.to_string(),
                (Style::Json, None) => new.to_json(),
                (Style::Html, None) => new.to_html(),
                (Style::Text, Some(comparison)) => comparison.to_string(),
                (Style::Json, Some(comparison)) => comparison.to_json(),
                (Style::Html, Some(comparison)) => comparison.to_html(),
            })
        })
    }

    fn outputs(&self, inputs: &[&Input]) -> Result<Vec<(Style, Output)>, Failure> {
        let mut outputs = Vec::new();
        if let Some(path) = &self.html {
            let page = Output::to(path, inputs)?;
            if self.json && page.is_stdout() {
                return Err(Failure::new("--json and --html cannot both go to standard output"));
            }
            outputs.push((Style::Html, page));
        }
        if self.json {
            outputs.push((Style::Json, Output::stdout(inputs)?));
        } else if outputs.is_empty() {
            outputs.push((Style::Text, Output::stdout(inputs)?));
        }
        Ok(outputs)
    }
}
