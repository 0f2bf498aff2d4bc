//! Which sites retain which.

use std::collections::BTreeMap;

use tallyheap::{Gc, Ref, Trace};

use super::{Recorded, procs, record};
use crate::support::*;

/// The bytes at the end of each path of types.
fn paths(recorded: &Recorded) -> Vec<(String, u64)> {
    let (mut names, mut bytes) = (vec![String::new()], BTreeMap::<String, u64>::new());
    for node in &recorded.peak().retainers.nodes {
        let name = recorded.type_of(node.site).replace("heap::profile::retainers::", "");
        let path = format!("{}/{name}", names[node.parent as usize]);
        *bytes.entry(path.clone()).or_default() += node.bytes;
        names.push(path);
    }
    bytes.into_iter().collect()
}

#[derive(Trace)]
struct Cache<'h>(List<'h>);

#[test]
fn a_long_list_is_one_node_under_what_retains_it() {
    for exact in [true, false] {
        let recorded = record(procs(1), exact, |rt| {
            rt.run(|t| {
                t.alloc(Cache(list(t, 300_000)));
                (0..1000).for_each(|_| _ = list(t, 2));
            });
        });
        let expected = [("/Cache", 16), ("/Cache/Link", 300_000 * LINK), ("/Link", 2000 * LINK)];
        assert_eq!(paths(&recorded), expected.map(|(path, bytes)| (path.to_owned(), bytes)));
    }
}

#[test]
fn what_is_shared_counts_once() {
    let recorded = record(procs(1), false, |rt| {
        rt.run(|t| {
            let shared = t.alloc_str(&pattern(10_000));
            t.new_array(5000, shared);
            t.alloc_slice([shared; 3]);
        });
    });
    let bytes: Vec<_> = paths(&recorded).into_iter().map(|(_, bytes)| bytes).collect();
    assert_eq!(bytes, [slice_bytes(40_000), slice_bytes(10_000), slice_bytes(24)]);
    assert_eq!(paths(&recorded)[1].0, "/Array<Str>/str");
}

#[derive(Trace)]
struct Ring<'h>(Ref<'h, Option<Gc<'h, Ring<'h>>>>, List<'h>);

#[test]
fn a_cycle_retains_what_hangs_on_it() {
    let recorded = record(procs(1), false, |rt| {
        rt.run(|t| {
            let older = list(t, 1000);
            let ring = t.alloc(Ring(t.new_ref(None), older));
            ring.0.set(t, Some(ring));
        });
    });
    let (path, bytes) = paths(&recorded).pop().unwrap();
    assert!(path.starts_with("/Ref<") && path.ends_with("/Ring/Link"), "{path}");
    assert_eq!(bytes, 1000 * LINK);
}

#[test]
fn garbage_that_points_into_an_ended_run_is_not_followed() {
    let recorded = record(procs(1), true, |rt| {
        let state = rt.persistent(|t| t.keep(t.alloc(0u64)));
        rt.run(|t| {
            let lent = t.alloc_str(&pattern(MIB));
            state.read(|t, _| _ = t.alloc(lent));
        });
        state.read(|t, _| _ = list(t, 100_000));
    });
    assert_eq!(recorded.peak().retainers.held, 32 + 100_000 * LINK);
}
