//! The programs on a plain vector of nodes, with the arithmetic of their bytes.

use super::program::{Graph, Program, Roots};
use crate::support::{MIB, object_bytes, slice_bytes};

/// What a program must do on the heap.
pub struct Expected {
    pub digest: u64,
    pub allocated: u64,
    /// The most bytes that a trace found alive.
    ///
    /// A structure keeps its size once it is full, and is traced before it is dropped. A higher
    /// level between two traces would only make the bound stricter than it is promised to be.
    pub most_live: u64,
    /// The bytes that each step allocates.
    pub steps: Vec<u64>,
}

struct Node {
    id: u64,
    /// Where its links start in the model's vector of them.
    first_link: usize,
    links: usize,
    words: usize,
    /// The number of the last trace that reached it.
    mark: u32,
}

impl Node {
    /// On the heap, a node is an object of three words, an array of links and a slice.
    fn bytes(&self) -> u64 {
        object_bytes(24) + slice_bytes(8 * self.links) + slice_bytes(8 * self.words)
    }
}

#[derive(Default)]
struct Model {
    nodes: Vec<Node>,
    links: Vec<Option<usize>>,
    allocated: u64,
    most_live: u64,
    traces: u32,
}

impl Model {
    fn trace(&mut self, roots: Roots<usize>) {
        self.traces += 1;
        let (mut pending, mut live) = (Vec::from_iter(roots.0.into_iter().chain(roots.1)), 0);
        while let Some(index) = pending.pop() {
            let node = &mut self.nodes[index];
            if node.mark != self.traces {
                node.mark = self.traces;
                live += node.bytes();
                pending.extend(self.links[node.first_link..][..node.links].iter().flatten());
            }
        }
        self.most_live = self.most_live.max(live);
    }
}

impl Graph for Model {
    type Node = usize;

    fn alloc(&mut self, id: u64, links: usize, words: usize) -> usize {
        let node = Node { id, first_link: self.links.len(), links, words, mark: 0 };
        self.links.resize(node.first_link + links, None);
        self.allocated += node.bytes();
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn id(&self, node: usize) -> u64 {
        self.nodes[node].id
    }

    fn contents(&self, node: usize) -> (usize, u64) {
        let Node { id, links, words, .. } = self.nodes[node];
        (links, id * words as u64)
    }

    fn get(&self, node: usize, link: usize) -> Option<usize> {
        self.links[self.nodes[node].first_link + link]
    }

    fn set(&mut self, node: usize, link: usize, target: Option<usize>) {
        self.links[self.nodes[node].first_link + link] = target;
    }

    fn before_drop(&mut self, roots: Roots<usize>) {
        self.trace(roots);
    }
}

pub fn run(program: &Program) -> Expected {
    let (mut model, mut roots, mut digest) = (Model::default(), (None, None), 0);
    let (mut steps, mut next_trace) = (Vec::new(), 0);
    for step in 0..program.steps {
        let before = model.allocated;
        program.step(&mut model, &mut roots, step, &mut digest);
        steps.push(model.allocated - before);
        if model.allocated >= next_trace || step + 1 == program.steps {
            model.trace(roots);
            next_trace = model.allocated + 2 * model.most_live.max(MIB as u64);
        }
    }
    program.finish(&model, roots, &mut digest);
    Expected { digest, allocated: model.allocated, most_live: model.most_live, steps }
}
