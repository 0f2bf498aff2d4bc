//! The updates, in a loop that is generic over the key, and the look-ups that follow them.

pub mod map;

use tallyheap::{At, Kind, Runtime, Str, Task, Trace};

use self::map::Map;
use crate::common;

/// A key that is still ordered when it comes back from a scope, at another heap lifetime.
pub trait Key: Ord + Copy + Trace<Kind: for<'x> Kind<At<'x>: Ord + Copy>> {}
impl<T: Ord + Copy + Trace<Kind: for<'x> Kind<At<'x>: Ord + Copy>>> Key for T {}

/// The last version of the map.
#[derive(Debug, PartialEq, Eq)]
pub struct Contents {
    /// In the order of the keys.
    pub entries: Vec<(String, u64)>,
    /// How many updates name a key that is in this version.
    pub found: u64,
}

/// Update number `step` of `updates`: the number of a key, and its new value or `None` to remove it.
pub fn update(step: u64, updates: u64) -> (u64, Option<u64>) {
    let key = common::random(2 * step) % updates.div_ceil(8);
    (key, (!common::random(2 * step + 1).is_multiple_of(4)).then_some(step))
}

/// The text of the key with this number.
pub fn name(key: u64) -> String {
    format!("key-{key:x}")
}

/// Applies `updates` seeded updates to `map`. `make_key` turns a number into a key.
///
/// Each step makes a version, and the collector frees whatever the newest does not share.
pub fn apply<'h, K: Key + 'h>(
    t: &'h Task,
    map: Map<'h, K, u64>,
    updates: u64,
    make_key: impl Sync + for<'c> Fn(&'c Task, u64) -> At<'c, K>,
) -> Map<'h, At<'h, K>, u64> {
    t.iterate((0u64, map), |t, (step, map)| {
        if step == updates {
            return t.done(map);
        }
        let map = match update(step, updates) {
            (key, Some(value)) => map.insert(t, make_key(t, key), value),
            (key, None) => map.remove(t, make_key(t, key)),
        };
        t.again((step + 1, map))
    })
}

/// Applies `updates` updates with heap strings as keys, then looks their keys up in parallel.
pub fn run(rt: &Runtime, updates: u64) -> Contents {
    rt.run(|t| {
        let map = apply::<Str>(t, Map::EMPTY, updates, |t, key| t.alloc_str(&name(key)));
        let found = t.reduce(
            0..updates as usize,
            |t, step| {
                let (key, _) = update(step as u64, updates);
                t.keep(u64::from(map.get(t.alloc_str(&name(key))).is_some()))
            },
            |t, a, b| t.keep(a + b),
        );
        let mut entries = Vec::new();
        map.for_each(&mut |key, value| entries.push((key.to_string(), value)));
        Contents { entries, found: found.unwrap_or(0) }
    })
}
