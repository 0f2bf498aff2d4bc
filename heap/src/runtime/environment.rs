//! Settings from environment variables, for a program that is already built.

use std::env::{self, VarError};

use tallyheap_accounting::Bytes;
use tallyheap_profile::{Recorder, WhenSlow};

use super::BuildError;

pub(crate) const PROCS: &str = "TALLYHEAP_PROCS";
pub(crate) const HEAP_LIMIT: &str = "TALLYHEAP_HEAP_LIMIT";
pub(crate) const SLACK: &str = "TALLYHEAP_SLACK";
pub(crate) const HUGE_PAGES: &str = "TALLYHEAP_HUGE_PAGES";
pub(crate) const SUMMARY: &str = "TALLYHEAP_SUMMARY";
pub(crate) const LISTEN: &str = "TALLYHEAP_LISTEN";
const RECORD: &str = "TALLYHEAP_RECORD";
const SAMPLE: &str = "TALLYHEAP_SAMPLE";
const TRACE: &str = "TALLYHEAP_TRACE";
const PEAK_FACTOR: &str = "TALLYHEAP_PEAK_FACTOR";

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

pub(crate) fn number(text: &str) -> Result<f64, String> {
    text.parse().map_err(|_| "expected a number such as 1.5 or 2".to_owned())
}

pub(crate) fn switch(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "on" | "true" | "yes" => Ok(true),
        "0" | "off" | "false" | "no" => Ok(false),
        _ => Err("expected 1 or 0".to_owned()),
    }
}

/// The recording that the environment asks for.
pub(crate) fn recorder() -> Result<Option<Recorder>, BuildError> {
    let Some(path) = env::var_os(RECORD).filter(|path| !path.is_empty()) else { return Ok(None) };
    let mut recorder = Recorder::new(path);
    let mut apply = |variable, set: fn(Recorder, &str) -> Result<Recorder, String>| {
        read(variable, |text| {
            recorder = set(recorder.clone(), text)?;
            tallyheap_profile::check(&recorder).map_err(|error| error.to_string())
        })
    };
    apply(SAMPLE, |recorder, text| match text.eq_ignore_ascii_case("exact") {
        true => Ok(recorder.exact(true)),
        false => Ok(recorder.sample_interval(size(text)?)),
    })?;
    apply(PEAK_FACTOR, |recorder, text| Ok(recorder.peak_factor(number(text)?)))?;
    apply(TRACE, |recorder, text| match text.to_ascii_lowercase().as_str() {
        "wait" => Ok(recorder.trace(true)),
        "drop" => Ok(recorder.trace(true).when_slow(WhenSlow::Drop)),
        _ => Ok(recorder.trace(switch(text).map_err(|_| "expected wait, drop or off")?)),
    })?;
    Ok(Some(recorder))
}
