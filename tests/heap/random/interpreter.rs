//! Runs a program on the real heap.

use std::hint::black_box;
use std::ops::ControlFlow::{Break, Continue};
use std::ptr;
use std::sync::LazyLock;
use std::time::Duration;

use tallyheap::{Gc, Runtime, Slice, Str, Task, Trace};

use super::program::{Block, Fork, Op, Pick};
use super::snapshot::{Graph, Node, Snapshot};
use crate::support::{Flag, MIB, pattern};

static TEXT: LazyLock<String> = LazyLock::new(|| pattern(MIB));

#[derive(Trace, Clone, Copy)]
#[repr(u64)]
enum Value<'h> {
    Number(u64),
    Pair(Gc<'h, [Value<'h>; 2]>),
    Aligned(Gc<'h, Aligned<'h>>),
    Unit(Gc<'h, ()>),
    Text(Str<'h>),
    Slice(Slice<'h, Value<'h>>),
}

#[derive(Trace)]
#[repr(align(64))]
struct Aligned<'h>(Value<'h>);

struct Interpreter {
    has_thieves: bool,
}

pub fn run(rt: &Runtime, program: &[Op]) -> Snapshot {
    let interpreter = Interpreter { has_thieves: rt.procs() > 1 };
    rt.run(|t| interpreter.snapshot(interpreter.ops(t, program, vec![Value::Number(0)])))
}

impl Interpreter {
    fn ops<'h>(&self, t: &'h Task, ops: &[Op], mut stack: Vec<Value<'h>>) -> Vec<Value<'h>> {
        for op in ops {
            stack.extend(self.op(t, op, &stack));
        }
        stack
    }

    fn block<'h>(&self, t: &'h Task, block: &Block, stack: &[Value<'h>]) -> Vec<Value<'h>> {
        let stack = self.ops(t, &block.ops, stack.to_vec());
        block.keep.iter().map(|pick| pick.from(&stack)).collect()
    }

    fn first<'h>(
        &self,
        t: &'h Task,
        fork: &Fork,
        second_started: &Flag,
        stack: &[Value<'h>],
    ) -> Vec<Value<'h>> {
        if fork.linger && self.has_thieves {
            second_started.wait(t, Duration::from_millis(1));
        }
        self.block(t, &fork.first, stack)
    }

    fn second<'h>(
        &self,
        t: &'h Task,
        fork: &Fork,
        started: &Flag,
        stack: &[Value<'h>],
    ) -> Vec<Value<'h>> {
        started.set();
        self.block(t, &fork.second, stack)
    }

    fn op<'h>(&self, t: &'h Task, op: &Op, stack: &[Value<'h>]) -> Vec<Value<'h>> {
        match op {
            Op::Number(number) => vec![Value::Number(*number)],
            Op::Pair(a, b) => vec![Value::Pair(t.alloc([a.from(stack), b.from(stack)]))],
            Op::Aligned(of) => vec![Value::Aligned(t.alloc(Aligned(of.from(stack))))],
            Op::Unit => vec![Value::Unit(t.alloc(()))],
            Op::Text { len } => vec![Value::Text(t.alloc_str(&TEXT[..*len]))],
            Op::Slice { len } => {
                vec![Value::Slice(t.alloc_slice((0..*len).map(|i| Pick(i).from(stack))))]
            }
            Op::Build { len, item } => {
                let items =
                    (0..*len).map(|_| Pick(0).from(&self.ops(t, &item.ops, stack.to_vec())));
                vec![Value::Slice(t.alloc_slice(items))]
            }
            Op::Garbage { len } => {
                t.alloc_str(&TEXT[..*len]);
                vec![]
            }
            Op::Child(of, index) => vec![self.child(of.from(stack), *index)],
            Op::Scope(block) => t.scope(|t| t.keep(self.block(t, block, stack))),
            Op::Digest(block) => {
                vec![Value::Number(t.scope(|t| t.keep(self.digest(self.block(t, block, stack)))))]
            }
            Op::Par(fork) => {
                let started = Flag::default();
                let (a, b) = t.par(
                    |t| t.keep(self.first(t, fork, &started, stack)),
                    |t| t.keep(self.second(t, fork, &started, stack)),
                );
                [a, b].concat()
            }
            Op::Join(fork) => {
                let started = Flag::default();
                let (a, b) = t.join(
                    |t| self.digest(self.first(t, fork, &started, stack)),
                    |t| self.digest(self.second(t, fork, &started, stack)),
                );
                vec![Value::Number(a), Value::Number(b)]
            }
            Op::Iterate { steps, step } => {
                t.iterate((*steps, Vec::<Value>::new()), |t, (left, state)| {
                    t.keep(match left {
                        0 => Break(state),
                        _ => Continue((left - 1, self.block(t, step, &[stack, &state].concat()))),
                    })
                })
            }
        }
    }
}

/// The address of a payload. No two objects have the same, since each has a header before it.
fn address<T: ?Sized>(payload: &T) -> usize {
    black_box(ptr::from_ref(payload)).addr()
}

impl<'h> Graph<Value<'h>> for Interpreter {
    fn identity(&self, value: Value<'h>) -> Option<usize> {
        match value {
            Value::Number(_) => None,
            Value::Pair(pair) => Some(address(&*pair)),
            Value::Aligned(aligned) => Some(address(&*aligned)),
            Value::Unit(unit) => Some(address(&*unit)),
            Value::Text(text) => Some(address(&*text)),
            Value::Slice(items) => Some(address(&*items)),
        }
    }

    fn node(&self, value: Value<'h>) -> Node {
        match value {
            Value::Number(number) => Node::Number(number),
            Value::Pair(_) => Node::Pair,
            Value::Aligned(aligned) => {
                assert_eq!(address(&*aligned) % 64, 0);
                Node::Aligned
            }
            Value::Unit(_) => Node::Unit,
            Value::Text(text) => Node::Text(text.to_string()),
            Value::Slice(items) => Node::Slice { len: items.len() },
        }
    }

    fn children(&self, value: Value<'h>) -> Vec<Value<'h>> {
        match value {
            Value::Number(_) | Value::Unit(_) | Value::Text(_) => vec![],
            Value::Pair(pair) => pair.to_vec(),
            Value::Aligned(aligned) => vec![aligned.0],
            Value::Slice(items) => items.to_vec(),
        }
    }
}
