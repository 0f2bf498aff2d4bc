//! The statistics that a runtime prints when it ends, if the environment asks for them.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, Once, PoisonError};

use tallyheap_accounting::Ledger;

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Text,
    Json,
}

impl Format {
    pub fn parse(text: &str) -> Result<Option<Self>, String> {
        match text.to_ascii_lowercase().as_str() {
            "text" | "1" => Ok(Some(Self::Text)),
            "json" => Ok(Some(Self::Json)),
            "off" | "0" => Ok(None),
            _ => Err("expected text, json or off".to_owned()),
        }
    }
}

struct Report(Ledger, Format);

/// The reports that are still to be printed. A runtime in a `static`, or in a program that calls
/// `exit`, is never dropped.
static DUE: Mutex<Vec<Arc<Report>>> = Mutex::new(Vec::new());

/// Prints a summary once: when it is dropped, or else when the process exits.
pub(crate) struct Summary(Arc<Report>);

impl Summary {
    pub fn new(ledger: Ledger, format: Format) -> Self {
        extern "C" fn print_all() {
            print_due(|_| true);
        }
        static HOOK: Once = Once::new();
        HOOK.call_once(|| tallyheap_chunks::at_exit(print_all));
        let report = Arc::new(Report(ledger, format));
        DUE.lock().unwrap_or_else(PoisonError::into_inner).push(report.clone());
        Self(report)
    }
}

impl Drop for Summary {
    fn drop(&mut self) {
        print_due(|report| Arc::ptr_eq(report, &self.0));
    }
}

fn print_due(wanted: impl Fn(&Arc<Report>) -> bool) {
    let mut due = DUE.lock().unwrap_or_else(PoisonError::into_inner);
    for report in due.extract_if(.., |report| wanted(report)) {
        let stats = report.0.stats();
        let text = match report.1 {
            Format::Text => format!("tallyheap summary\n{stats}\n"),
            Format::Json => stats.to_json() + "\n",
        };
        // A closed standard error is no reason to disturb the program.
        let _ = io::stderr().write_all(text.as_bytes());
    }
}
