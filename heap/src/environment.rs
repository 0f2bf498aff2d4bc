//! Settings from environment variables, for a program that is already built.

use std::env::{self, VarError};

use tallyheap_accounting::Bytes;

use crate::BuildError;

pub(crate) const PROCS: &str = "TALLYHEAP_PROCS";
pub(crate) const HEAP_LIMIT: &str = "TALLYHEAP_HEAP_LIMIT";
pub(crate) const SLACK: &str = "TALLYHEAP_SLACK";
pub(crate) const SUMMARY: &str = "TALLYHEAP_SUMMARY";

/// Gives a variable's value to `parse`. A variable that is empty counts as not set.
pub(crate) fn read<T>(
    variable: &'static str,
    parse: impl FnOnce(&str) -> Result<T, String>,
) -> Result<Option<T>, BuildError> {
    let error = |value, problem| BuildError::Environment { variable, value, problem };
    match env::var(variable) {
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(value)) => {
            Err(error(value.display().to_string(), "it is not Unicode".to_owned()))
        }
        Ok(value) if value.trim().is_empty() => Ok(None),
        Ok(value) => parse(value.trim()).map(Some).map_err(|problem| error(value, problem)),
    }
}

pub(crate) fn size(text: &str) -> Result<u64, String> {
    text.parse().map(Bytes::get).map_err(|error| error.to_string())
}
