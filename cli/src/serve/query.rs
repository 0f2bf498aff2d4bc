//! The parameters of a request. One that no route takes is an error, so that a typo is noticed.

use std::borrow::Cow;

use hyper::StatusCode;
use serde::Serialize;

use super::http::Refusal;

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1000;

pub fn malformed(problem: String) -> Refusal {
    Refusal(StatusCode::BAD_REQUEST, problem)
}

/// A number in decimal digits. One that is too large for `usize` is as good as the largest.
pub fn number(what: &str, text: &str) -> Result<usize, Refusal> {
    if text.is_empty() || !text.bytes().all(|digit| digit.is_ascii_digit()) {
        return Err(malformed(format!("{what} must be a whole number, not {text:?}")));
    }
    Ok(text.parse().unwrap_or(usize::MAX))
}

/// The parameters that have not been taken yet.
pub struct Query<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

impl<'a> Query<'a> {
    pub fn parse(text: &'a str) -> Self {
        Self(form_urlencoded::parse(text.as_bytes()).collect())
    }

    fn take(&mut self, name: &str) -> Option<Cow<'a, str>> {
        let position = self.0.iter().position(|(found, _)| found == name)?;
        Some(self.0.remove(position).1)
    }

    /// Takes `offset` and `limit`, and allows no other.
    pub fn window(mut self) -> Result<Window, Refusal> {
        let mut take = |name, default| self.take(name).map_or(Ok(default), |n| number(name, &n));
        let (offset, limit) = (take("offset", 0)?, take("limit", DEFAULT_LIMIT)?);
        if !(1..=MAX_LIMIT).contains(&limit) {
            return Err(malformed(format!("limit must be from 1 to {MAX_LIMIT}")));
        }
        self.finish().map(|()| Window { offset, limit })
    }

    /// Checks that none is left.
    pub fn finish(self) -> Result<(), Refusal> {
        self.0.first().map_or(Ok(()), |(name, _)| {
            Err(malformed(format!("the parameter {name:?} is unknown here, or repeated")))
        })
    }
}

/// The part of a list that is asked for.
#[derive(Clone, Copy)]
pub struct Window {
    offset: usize,
    limit: usize,
}

/// That part.
#[derive(Serialize)]
pub struct Page<T> {
    total: usize,
    offset: usize,
    next: Option<usize>,
    items: Vec<T>,
}

impl Window {
    /// Cuts it out of a list, and describes only the items in it.
    pub fn cut<I, T>(
        self,
        list: impl ExactSizeIterator<Item = I>,
        describe: impl FnMut(I) -> T,
    ) -> Page<T> {
        let Self { offset, limit } = self;
        let total = list.len();
        let next = offset.checked_add(limit).filter(|&end| end < total);
        Page { total, offset, next, items: list.skip(offset).take(limit).map(describe).collect() }
    }
}
