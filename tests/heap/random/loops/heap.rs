//! The programs on the heap, in each kind of loop.

use std::iter;
use std::ops::Range;

use tallyheap::{Array, Gc, Runtime, Slice, Task, Trace};

use super::program::{Graph, Program, Roots};
use crate::support::repeat;

#[derive(Trace)]
pub struct Node<'h> {
    id: u64,
    links: Array<'h, Option<Gc<'h, Node<'h>>>>,
    payload: Slice<'h, u64>,
}

type State<'h> = Roots<Gc<'h, Node<'h>>>;

const EMPTY: State<'static> = (None, None);

impl<'h> Graph for &'h Task<'_> {
    type Node = Gc<'h, Node<'h>>;

    fn alloc(&mut self, id: u64, links: usize, words: usize) -> Self::Node {
        let t = *self;
        let payload = t.alloc_slice(iter::repeat_n(id, words));
        t.alloc(Node { id, links: t.new_array(links, None), payload })
    }

    fn id(&self, node: Self::Node) -> u64 {
        node.id
    }

    fn contents(&self, node: Self::Node) -> (usize, u64) {
        (node.links.len(), node.payload.iter().sum())
    }

    fn get(&self, node: Self::Node, link: usize) -> Option<Self::Node> {
        node.links.get(self, link)
    }

    fn set(&mut self, node: Self::Node, link: usize, target: Option<Self::Node>) {
        node.links.set(self, link, target);
    }
}

/// The loop that runs a program's steps.
#[derive(Clone, Copy, Debug)]
pub enum Driver {
    /// One `iterate`.
    Loop,
    /// An `iterate`, each step of which passes its state through an inner loop of so many steps.
    Nested(u64),
    /// An `iterate`, each of whose so many steps runs the whole program in an inner loop.
    Repeated(u64),
    /// A call on a persistent state for each step.
    Persistent,
}

fn run_steps<'h>(
    t: &'h Task,
    program: &Program,
    state: State<'h>,
    steps: Range<u64>,
    digest: &mut u64,
) -> State<'h> {
    t.iterate((steps.start, state), |mut t, (step, mut state)| {
        if step == steps.end {
            return t.done(state);
        }
        program.step(&mut t, &mut state, step, digest);
        t.again((step + 1, state))
    })
}

fn run_whole(t: &Task, program: &Program) -> u64 {
    let mut digest = 0;
    let state = run_steps(t, program, (None, None), 0..program.steps, &mut digest);
    program.finish(&t, state, &mut digest);
    digest
}

impl Driver {
    /// The digest of each run of `program`.
    pub fn run(self, rt: &Runtime, program: &Program) -> Vec<u64> {
        let mut digest = 0;
        match self {
            Self::Loop => digest = rt.run(|t| run_whole(t, program)),
            Self::Nested(inner) => rt.run(|t| {
                t.iterate((0u64, EMPTY), |t, (start, state)| {
                    if start == program.steps {
                        program.finish(&t, state, &mut digest);
                        return t.done(());
                    }
                    let end = program.steps.min(start + inner);
                    t.again((end, run_steps(t, program, state, start..end, &mut digest)))
                })
            }),
            Self::Repeated(runs) => {
                let mut digests = Vec::new();
                rt.run(|t| repeat(t, runs, |t, _| digests.push(run_whole(t, program))));
                return digests;
            }
            Self::Persistent => {
                let persistent = rt.persistent(|t| t.keep(EMPTY));
                for step in 0..program.steps {
                    persistent.update(|mut t, mut state| {
                        program.step(&mut t, &mut state, step, &mut digest);
                        t.keep(state)
                    });
                }
                persistent.read(|t, state| program.finish(&t, state, &mut digest));
            }
        }
        vec![digest]
    }
}
