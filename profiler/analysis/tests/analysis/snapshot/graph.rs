//! Roots, dominators, paths and bins, against petgraph and against their definitions.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::algo::dominators::simple_fast;
use petgraph::algo::{dijkstra, kosaraju_scc};
use petgraph::graph::{DiGraph, NodeIndex};
use proptest::collection::vec;
use proptest::prelude::*;
use tallyheap_analysis::snapshot::{Bin, By, Object};
use tallyheap_format::Site;

use super::{Node, heap, node, rows};
use crate::draft::{Draft, seeded};

const KINDS: [By; 4] = [By::Type, By::Site, By::Label, By::Scope];

/// Eight sites and four scopes, numbered in either order. Two scopes differ only in their parents.
fn draft(reversed: bool) -> Draft {
    let mut draft = Draft::new(0);
    for bits in (0..8).map(|bits| if reversed { 7 - bits } else { bits }) {
        let site = draft.site(0, 1 + bits / 4, ["A", "B"][bits as usize % 2]);
        let label = draft.text(["x", "y"][bits as usize / 2 % 2]);
        draft.names.sites[site as usize].label = label;
    }
    let outer = if reversed { [2, 1] } else { [1, 2] }.map(|line| draft.scope(0, line, ""));
    outer.into_iter().for_each(|parent| _ = draft.scope(parent, 3, "inner"));
    draft
}

/// What tells the bins apart.
fn key(draft: &Draft, by: By, node: &Node) -> String {
    let (names, Site { type_name, label, place, .. }) = (&draft.names, draft.names.site(node.site));
    let (type_name, label) = (names.text(*type_name), names.text(*label));
    match by {
        By::Type => type_name.into(),
        By::Label => label.into(),
        By::Site => format!("{type_name} {label} {}", place.line),
        _ => names.chain(node.holder).map(|scope| scope.place.line.to_string()).collect(),
    }
}

fn graphs() -> impl Strategy<Value = Vec<Node>> {
    (1..60usize, 2..5usize, 1..9u32).prop_flat_map(|(len, degree, sites)| {
        let fields = (0..sites.min(5), 1..=sites, 1..3u64, vec(0..len, 0..degree));
        let node = |(holder, site, words, targets)| Node { holder, site, size: words * 8, targets };
        vec(fields.prop_map(node), len)
    })
}

fn numbers<'a>(objects: impl Iterator<Item = Object<'a>>) -> Vec<usize> {
    objects.map(|object| object.number() as usize).collect()
}

/// The graph, with one more node that points to the roots; that node; and the roots.
fn rooted(nodes: &[Node]) -> (DiGraph<(), ()>, NodeIndex, Vec<usize>) {
    let mut graph = DiGraph::new();
    let ids: Vec<_> = nodes.iter().map(|_| graph.add_node(())).collect();
    for (node, &from) in nodes.iter().zip(&ids) {
        graph.extend_with_edges(node.targets.iter().map(|&to| (from, ids[to])));
    }
    let is_source = |part: &Vec<NodeIndex>| {
        let mut referrers =
            part.iter().flat_map(|&n| graph.neighbors_directed(n, petgraph::Incoming));
        referrers.all(|from| part.contains(&from))
    };
    let sources = kosaraju_scc(&graph).into_iter().filter(is_source);
    let roots: BTreeSet<_> = sources.map(|part| part.iter().min().unwrap().index()).collect();
    let top = graph.add_node(());
    graph.extend_with_edges(roots.iter().map(|&root| (top, ids[root])));
    (graph, top, roots.into_iter().collect())
}

/// For each node, those that no root reaches once it is gone.
fn freed(nodes: &[Node]) -> Vec<BTreeSet<usize>> {
    let roots = rooted(nodes).2;
    let without = |gone| {
        let (mut unreached, mut ahead) = (BTreeSet::from_iter(0..nodes.len()), roots.clone());
        while let Some(at) = ahead.pop() {
            if at != gone && unreached.remove(&at) {
                ahead.extend(&nodes[at].targets);
            }
        }
        unreached
    };
    (0..nodes.len()).map(without).collect()
}

/// Each bin's objects, bytes and retained bytes.
fn model_bins(draft: &Draft, by: By, nodes: &[Node]) -> BTreeMap<String, [u64; 3]> {
    let mut bins = BTreeMap::<_, (u64, u64, BTreeSet<_>)>::new();
    for (node, freed) in nodes.iter().zip(freed(nodes)) {
        let bin = bins.entry(key(draft, by, node)).or_default();
        *bin = (bin.0 + 1, bin.1 + node.size, &bin.2 | &freed);
    }
    let size = |set: BTreeSet<usize>| set.into_iter().map(|n| nodes[n].size).sum();
    bins.into_iter()
        .map(|(key, (count, bytes, freed))| (key, [count, bytes, size(freed)]))
        .collect()
}

fn key_of(draft: &Draft, by: By, nodes: &[Node], bin: Bin<'_>) -> String {
    let keys: BTreeSet<_> =
        numbers(bin.members()).iter().map(|&n| key(draft, by, &nodes[n])).collect();
    assert_eq!((keys.len(), bin.members().len() as u64), (1, bin.objects()));
    keys.into_iter().next().unwrap()
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn objects_are_as_written(nodes in graphs()) {
        let heap = heap(&draft(false), &nodes);
        prop_assert_eq!((heap.len(), heap.dangling()), (nodes.len(), 0));
        for (n, (object, (row, _))) in heap.objects().zip(rows(&nodes)).enumerate() {
            let found = (object.address(), object.size(), object.site(), object.scope());
            prop_assert_eq!(found, (row.address, row.size, Some(row.site), row.holder));
            prop_assert_eq!(&numbers(object.references()), &nodes[n].targets);
            let from = |m: usize| nodes[m].targets.iter().filter(|&&to| to == n).map(move |_| m);
            prop_assert_eq!(numbers(object.referrers()), Vec::from_iter((0..nodes.len()).flat_map(from)));
        }
    }

    #[test]
    fn roots_dominators_and_paths_agree_with_petgraph(nodes in graphs()) {
        let (heap, (graph, top, roots)) = (heap(&draft(false), &nodes), rooted(&nodes));
        prop_assert_eq!(&numbers(heap.roots()), &roots);
        let (oracle, distances) = (simple_fast(&graph, top), dijkstra(&graph, top, None, |_| 1));
        for (object, freed) in heap.objects().zip(freed(&nodes)) {
            let id = NodeIndex::from(object.number());
            let dominator = object.dominator().map_or(top, |above| above.number().into());
            prop_assert_eq!(Some(dominator), oracle.immediate_dominator(id));
            prop_assert_eq!(object.retained(), freed.iter().map(|&n| nodes[n].size).sum::<u64>());
            prop_assert_eq!(object.is_root(), roots.contains(&id.index()));

            let mut below = Vec::from_iter(heap.objects().filter(|o| o.dominator() == Some(object)));
            below.sort_by_key(|object| std::cmp::Reverse(object.retained()));
            prop_assert_eq!(Vec::from_iter(object.dominated()), below);

            let path = numbers(object.path());
            prop_assert_eq!((path.len(), path.last()), (distances[&id], Some(&id.index())));
            prop_assert!(roots.contains(&path[0]));
            prop_assert!(path.windows(2).all(|step| nodes[step[0]].targets.contains(&step[1])));
        }
        prop_assert_eq!(heap.undominated().map(Object::retained).sum::<u64>(), heap.bytes());
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn bins_count_each_object_once(nodes in graphs()) {
        let draft = draft(false);
        let heap = heap(&draft, &nodes);
        for by in KINDS {
            let figures = |bin| (key_of(&draft, by, &nodes, bin), [bin.objects(), bin.bytes(), bin.retained()]);
            prop_assert_eq!(BTreeMap::from_iter(heap.bins(by).map(figures)), model_bins(&draft, by, &nodes));
            prop_assert!(heap.bins(by).map(Bin::retained).is_sorted_by(|a, b| a >= b));
            let is_sorted = |bin: Bin<'_>| bin.members().map(Object::retained).is_sorted_by(|a, b| a >= b);
            prop_assert!(heap.bins(by).all(is_sorted));
            prop_assert!(heap.bin(by, heap.bins(by).len()).is_none());
        }
    }

    #[test]
    fn a_difference_matches_bins_by_their_names(old in graphs(), new in graphs()) {
        let drafts = [draft(false), draft(true)];
        let (before, after) = (heap(&drafts[0], &old), heap(&drafts[1], &new));
        for by in KINDS {
            let mut expected = BTreeMap::<_, [i128; 3]>::new();
            for (sign, draft, nodes) in [(-1, &drafts[0], &old), (1, &drafts[1], &new)] {
                for (key, figures) in model_bins(draft, by, nodes) {
                    let sums = expected.entry(key).or_default();
                    (0..3).for_each(|i| sums[i] += sign * i128::from(figures[i]));
                }
            }
            expected.retain(|_, growth| *growth != [0; 3]);
            let changes = after.since(&before, by);
            let found = changes.iter().map(|change| {
                let key = match change.after() {
                    Some(bin) => key_of(&drafts[1], by, &new, bin),
                    None => key_of(&drafts[0], by, &old, change.before().unwrap()),
                };
                (key, [change.objects(), change.bytes(), change.retained()])
            });
            prop_assert_eq!(BTreeMap::from_iter(found), expected);
            prop_assert!(changes.is_sorted_by(|a, b| a.bytes() >= b.bytes()));
            prop_assert!(after.since(&after, by).is_empty());
        }
    }
}

#[test]
fn what_hangs_off_a_cycle_is_no_root_even_if_it_comes_first() {
    let nodes = [node(1, 8, [0]), node(1, 8, [2]), node(1, 8, [1, 0])];
    assert_eq!(numbers(heap(&draft(false), &nodes).roots()), [1]);
}

/// Recursion would overflow the stack here, and Semi-NCA would take 10¹⁰ steps.
#[test]
fn a_deep_list_with_leaves_at_both_ends_is_no_trouble() {
    const HALF: usize = 100_000;
    let mut nodes: Vec<_> = (0..HALF).map(|n| node(1, 8, [n + 1, n.saturating_sub(1)])).collect();
    nodes[0].targets.extend(HALF..2 * HALF);
    nodes[HALF - 1].targets.extend(HALF..2 * HALF);
    nodes.resize(2 * HALF, node(2, 8, []));
    let heap = heap(&draft(false), &nodes);
    let [first, second, last] = [0, 1, HALF - 1].map(|n| heap.object(n as u32).unwrap());
    assert_eq!((first.dominated().len(), last.path().len()), (HALF + 1, HALF));
    assert_eq!(second.retained(), 8 * (HALF as u64 - 1));
    let retained: Vec<_> = heap.bins(By::Type).map(Bin::retained).collect();
    assert_eq!(retained, [16 * HALF as u64, 8 * HALF as u64]);
}
