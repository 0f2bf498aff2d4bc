//! The statistics that a runtime prints when it ends, if the environment asks for them.

use std::io::{self, Write};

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

    pub fn print(self, ledger: &Ledger) {
        let text = match self {
            Self::Text => format!("tallyheap summary\n{}\n", ledger.stats()),
            Self::Json => ledger.stats().to_json() + "\n",
        };
        // A closed standard error is no reason to disturb the program.
        let _ = io::stderr().write_all(text.as_bytes());
    }
}
