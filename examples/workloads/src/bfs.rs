//! The graph and the search.

use tallyheap::{Array, Runtime, Slice, Task};

use crate::common;

/// The parent and the distance of a vertex that the search has not reached.
pub const UNREACHED: u32 = u32::MAX;
/// Where the search starts. It is its own parent.
pub const SOURCE: u32 = 0;
const MAX_DEGREE: u64 = 10;

/// For each vertex, the vertices that its edges lead to.
type Graph<'h> = Slice<'h, Slice<'h, u32>>;

/// Shortest paths from the source, by vertex.
pub struct Paths {
    /// The vertex before this one. Among equally near ones, the schedule chooses.
    pub parents: Vec<u32>,
    pub distances: Vec<u32>,
}

/// The seeded edges that leave `vertex`, in a graph of `vertices`.
#[inline]
pub fn neighbours(vertex: u32, vertices: u32) -> impl ExactSizeIterator<Item = u32> {
    let draw = move |n: u32| common::random(u64::from(vertex) * (MAX_DEGREE + 1) + u64::from(n));
    let degree = 1 + (draw(0) % MAX_DEGREE) as u32;
    (0..degree).map(move |edge| (draw(edge + 1) % u64::from(vertices)) as u32)
}

/// Builds a graph of `vertices`, at least one, and searches it.
pub fn run(rt: &Runtime, vertices: u32) -> Paths {
    rt.run(|t| {
        let graph = t.tabulate(vertices as usize, |t, vertex| {
            t.keep(t.alloc_slice(neighbours(vertex as u32, vertices)))
        });
        search(t, graph)
    })
}

/// Each step turns one frontier into the next, and leaves the old one to the collector.
fn search(t: &Task, graph: Graph) -> Paths {
    let parents = t.new_array(graph.len(), UNREACHED);
    let distances = t.new_array(graph.len(), UNREACHED);
    parents.set(t, SOURCE as usize, SOURCE);
    t.iterate((0u32, t.alloc_slice([SOURCE])), |t, (distance, frontier)| {
        let next = t.reduce(
            0..frontier.len(),
            |t, index| {
                let vertex = frontier[index];
                distances.set(t, vertex as usize, distance);
                t.keep(claim(t, graph, parents, vertex))
            },
            |t, left, right| t.keep(concat(t, left, right)),
        );
        match next {
            Some(next) => t.again((distance + 1, next)),
            None => t.done(()),
        }
    });
    let copy = |array: Array<u32>| (0..array.len()).map(|vertex| array.get(t, vertex)).collect();
    Paths { parents: copy(parents), distances: copy(distances) }
}

/// The neighbours whose parent `vertex` becomes. Of the tasks that race for one, exactly one wins.
fn claim<'h>(t: &'h Task, graph: Graph, parents: Array<u32>, vertex: u32) -> Slice<'h, u32> {
    let (mut won, mut count) = ([0; MAX_DEGREE as usize], 0);
    for &next in graph[vertex as usize] {
        // Most have a parent already, and a read is cheaper than an exchange that fails.
        if parents.get(t, next as usize) == UNREACHED
            && parents.compare_exchange(t, next as usize, UNREACHED, vertex).is_ok()
        {
            won[count] = next;
            count += 1;
        }
    }
    t.alloc_slice(won[..count].iter().copied())
}

fn concat<'h>(t: &'h Task, left: Slice<'h, u32>, right: Slice<'h, u32>) -> Slice<'h, u32> {
    match (left.len(), right.len()) {
        (0, _) => right,
        (_, 0) => left,
        (a, b) => t.alloc_slice((0..a + b).map(|i| if i < a { left[i] } else { right[i - a] })),
    }
}
