//! What a program means: objects in a table that never moves or frees them, on one thread.

use super::program::{Block, Op, Pick};
use super::snapshot::{Graph, Node, Snapshot};
use crate::support::{object_bytes, pattern, slice_bytes};

/// The bytes of a value in an object: a tag and a word.
const VALUE: usize = 16;

#[derive(Clone, Copy)]
enum Value {
    Number(u64),
    Object(usize),
}

#[derive(Default)]
struct Model {
    objects: Vec<(Node, Vec<Value>)>,
    bytes: u64,
}

/// The program's outcome, and the bytes that it allocates.
pub fn run(program: &[Op]) -> (Snapshot, u64) {
    let mut model = Model::default();
    let stack = model.ops(program, vec![Value::Number(0)]);
    (model.snapshot(stack), model.bytes)
}

impl Model {
    fn alloc(&mut self, bytes: u64, node: Node, children: Vec<Value>) -> Vec<Value> {
        self.bytes += bytes;
        self.objects.push((node, children));
        vec![Value::Object(self.objects.len() - 1)]
    }

    fn slice(&mut self, items: Vec<Value>) -> Vec<Value> {
        self.alloc(slice_bytes(VALUE * items.len()), Node::Slice { len: items.len() }, items)
    }

    fn ops(&mut self, ops: &[Op], mut stack: Vec<Value>) -> Vec<Value> {
        for op in ops {
            stack.extend(self.op(op, &stack));
        }
        stack
    }

    fn block(&mut self, block: &Block, stack: &[Value]) -> Vec<Value> {
        let stack = self.ops(&block.ops, stack.to_vec());
        block.keep.iter().map(|pick| pick.from(&stack)).collect()
    }

    fn digest_of(&mut self, block: &Block, stack: &[Value]) -> Value {
        let results = self.block(block, stack);
        Value::Number(self.digest(results))
    }

    fn op(&mut self, op: &Op, stack: &[Value]) -> Vec<Value> {
        match op {
            Op::Number(number) => vec![Value::Number(*number)],
            Op::Pair(a, b) => {
                self.alloc(object_bytes(2 * VALUE), Node::Pair, vec![a.from(stack), b.from(stack)])
            }
            Op::Aligned(of) => self.alloc(object_bytes(64), Node::Aligned, vec![of.from(stack)]),
            Op::Unit => self.alloc(object_bytes(0), Node::Unit, vec![]),
            Op::Text { len } => self.alloc(slice_bytes(*len), Node::Text(pattern(*len)), vec![]),
            Op::Slice { len } => self.slice((0..*len).map(|i| Pick(i).from(stack)).collect()),
            Op::Build { len, item } => {
                let items = (0..*len).map(|_| Pick(0).from(&self.ops(&item.ops, stack.to_vec())));
                let items = items.collect();
                self.slice(items)
            }
            Op::Garbage { len } => {
                self.bytes += slice_bytes(*len);
                vec![]
            }
            Op::Child(of, index) => vec![self.child(of.from(stack), *index)],
            Op::Scope(block) => self.block(block, stack),
            Op::Digest(block) => vec![self.digest_of(block, stack)],
            Op::Par(fork) => {
                [self.block(&fork.first, stack), self.block(&fork.second, stack)].concat()
            }
            Op::Join(fork) => {
                vec![self.digest_of(&fork.first, stack), self.digest_of(&fork.second, stack)]
            }
            Op::Iterate { steps, step } => {
                (0..*steps).fold(vec![], |state, _| self.block(step, &[stack, &state].concat()))
            }
        }
    }
}

impl Graph<Value> for Model {
    fn identity(&self, value: Value) -> Option<usize> {
        match value {
            Value::Number(_) => None,
            Value::Object(index) => Some(index),
        }
    }

    fn node(&self, value: Value) -> Node {
        match value {
            Value::Number(number) => Node::Number(number),
            Value::Object(index) => self.objects[index].0.clone(),
        }
    }

    fn children(&self, value: Value) -> Vec<Value> {
        self.identity(value).map_or(vec![], |index| self.objects[index].1.clone())
    }
}
