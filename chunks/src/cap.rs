//! The room that is left under the process's own caps: its resource limits and its control groups.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::cgroup::Cgroup;
use crate::os::{address_limits, page_size};

/// A reading is trusted for this long, or until the store has taken a sixteenth of its room.
const LIFETIME: Duration = Duration::from_millis(50);

/// Between readings, the room is taken to change only by what the store maps and unmaps. The methods
/// are therefore told how many bytes the store has `resident`.
pub(crate) struct Cap {
    /// The top of the file system, or `None` if caps are ignored.
    root: Option<PathBuf>,
    /// They are looked for at the first reading.
    groups: Option<Vec<Cgroup>>,
    read_at: Option<Instant>,
    /// The resident size that calls for a new reading.
    read_above: usize,
    /// The resident size at which the system refuses mappings, and at which any cap is reached.
    address_ceiling: Option<usize>,
    ceiling: Option<usize>,
}

impl Cap {
    pub fn new(root: Option<PathBuf>) -> Self {
        Self {
            root,
            groups: None,
            read_at: None,
            read_above: 0,
            address_ceiling: None,
            ceiling: None,
        }
    }

    /// The bytes that are left under the tightest cap, if there is one.
    pub fn room(&self, resident: usize) -> Option<usize> {
        Some(self.ceiling?.saturating_sub(resident))
    }

    /// The bytes that can be mapped before the system refuses, if there is such a limit.
    pub fn address_room(&self, resident: usize) -> Option<usize> {
        Some(self.address_ceiling?.saturating_sub(resident))
    }

    /// Whether the last reading is too old for a store that is about to have `resident` bytes.
    pub fn is_stale(&self, resident: usize) -> bool {
        self.root.is_some()
            && (resident > self.read_above || self.read_at.is_none_or(|at| at.elapsed() > LIFETIME))
    }

    /// Asks the system. What it reports includes thread stacks and all else that the process has.
    pub fn read(&mut self, resident: usize) {
        let Some(root) = &self.root else { return };
        let address_room = |(limit, column): (Option<usize>, usize)| {
            let limit = limit?;
            let sizes = fs::read_to_string(root.join("proc/self/statm")).ok()?;
            let pages: usize = sizes.split(' ').nth(column)?.parse().ok()?;
            Some(limit.saturating_sub(pages.saturating_mul(page_size())))
        };
        // The first column has all addresses, and the sixth has those for data.
        let addresses = address_limits().into_iter().zip([0, 5]).filter_map(address_room).min();
        let groups = self.groups.get_or_insert_with(|| Cgroup::all(root));
        let room = groups.iter().filter_map(Cgroup::room).chain(addresses).min();
        let plus_resident = |room: usize| room.saturating_add(resident);
        (self.address_ceiling, self.ceiling) =
            (addresses.map(plus_resident), room.map(plus_resident));
        self.read_above = room.map_or(usize::MAX, |room| plus_resident(room / 16));
        self.read_at = Some(Instant::now());
    }
}
