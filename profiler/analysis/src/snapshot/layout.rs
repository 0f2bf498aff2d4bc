//! Where the objects are: from numbers to addresses, and back.

use tallyheap_format::{Row, ScopeId, SiteId};

use super::HeapError;

/// Adjacent objects of one size, site and scope. Their numbers are consecutive.
#[derive(Clone, Copy)]
pub(super) struct Run {
    address: u64,
    first: u32,
    pub count: u32,
    pub size: u64,
    pub site: SiteId,
    pub scope: ScopeId,
}

impl Run {
    /// The reader has checked that each object ends within 64 bits.
    fn end(&self) -> u64 {
        self.address + self.size * u64::from(self.count)
    }
}

/// The objects' addresses, sizes, sites and scopes.
#[derive(Default)]
pub(super) struct Layout {
    runs: Vec<Run>,
    run_of: Vec<u32>,
}

impl Layout {
    /// Gives one object, whose size is not 0, the next number.
    #[inline]
    pub fn push(&mut self, Row { holder: scope, site, address, size, .. }: Row) {
        let next = (address, size, site, scope);
        match self.runs.last_mut() {
            Some(run) if (run.end(), run.size, run.site, run.scope) == next => run.count += 1,
            _ => {
                let first = self.len() as u32;
                self.runs.push(Run { address, first, count: 1, size, site, scope });
            }
        }
        self.run_of.push(self.runs.len() as u32 - 1);
    }

    pub fn len(&self) -> usize {
        self.run_of.len()
    }

    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    /// Once there has been a [`Finder`], no objects overlap, and so no sum of sizes overflows.
    pub fn bytes(&self) -> u64 {
        self.runs.iter().map(|run| run.end() - run.address).sum()
    }

    #[inline]
    pub fn run(&self, number: u32) -> &Run {
        &self.runs[self.run_of[number as usize] as usize]
    }

    pub fn address(&self, number: u32) -> u64 {
        let run = self.run(number);
        run.address + u64::from(number - run.first) * run.size
    }

    pub fn finder(&self) -> Result<Finder<'_>, HeapError> {
        let runs = &self.runs[..];
        let mut order: Vec<u32> = (0..runs.len() as u32).collect();
        // The runs of a chunk are in order already, which the stable sort makes use of.
        order.sort_by_key(|&run| runs[run as usize].address);
        if order.array_windows().any(|&[a, b]| runs[a as usize].end() > runs[b as usize].address) {
            return Err(HeapError::Inconsistent("two objects overlap"));
        }
        let starts = order.iter().map(|&run| runs[run as usize].address).collect();
        Ok(Finder { runs, order, starts, last: 0 })
    }
}

/// Finds objects by address.
pub(super) struct Finder<'a> {
    runs: &'a [Run],
    /// The runs by address, and those addresses.
    order: Vec<u32>,
    starts: Vec<u64>,
    /// The position in `order` of the last run that was found.
    last: usize,
}

impl Finder<'_> {
    /// The object that begins at `address`.
    #[inline]
    pub fn find(&mut self, address: u64) -> Option<u32> {
        self.last = self.position(address)?;
        let run = &self.runs[self.order[self.last] as usize];
        let offset = address - run.address;
        (address < run.end() && offset.is_multiple_of(run.size))
            .then(|| run.first + (offset / run.size) as u32)
    }

    /// The last run that begins at or before `address`. It is usually near the one found before.
    #[inline]
    fn position(&self, address: u64) -> Option<usize> {
        const NEAR: usize = 8;
        let mut range = self.last.saturating_sub(NEAR)..self.starts.len().min(self.last + NEAR);
        let reached = |position| self.starts.get(position).is_some_and(|&start| start <= address);
        if reached(self.last) && !reached(self.last + 1) {
            return Some(self.last);
        }
        if !reached(range.start) || reached(range.end) {
            range = 0..self.starts.len();
        }
        (range.start + self.starts[range].partition_point(|&start| start <= address)).checked_sub(1)
    }
}
