//! What a program means: objects in a table that never moves or frees them, on one thread.

use std::collections::HashMap;

use super::program::{Block, Fork, Lane, Op, Pick, Place, Source, Width};
use super::snapshot::{Graph, Node, Snapshot};
use crate::support::{object_bytes, pattern, slice_bytes};

/// The bytes of a value in an object: a tag and a word.
const VALUE: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum Value {
    Number(u64),
    Object(usize),
}

#[derive(Default)]
struct Model {
    objects: Vec<(Node, Vec<Value>)>,
    /// Where each holder was made, and its deal.
    homes: HashMap<usize, (Lane, u8)>,
    lane: Lane,
    bytes: u64,
}

/// Some values, or the payload of a panic.
type Results = Result<Vec<Value>, u64>;

/// The program's outcome, and the bytes that it allocates.
pub fn run(program: &[Op]) -> (Result<Snapshot, u64>, u64) {
    let mut model = Model::default();
    let stack = model.ops(program, vec![Value::Number(0)]);
    (stack.map(|stack| model.snapshot(stack)), model.bytes)
}

impl Model {
    fn alloc(&mut self, bytes: u64, node: Node, children: Vec<Value>) -> Vec<Value> {
        self.bytes += bytes;
        self.objects.push((node, children));
        vec![Value::Object(self.objects.len() - 1)]
    }

    fn pair(&mut self, a: Value, b: Value) -> Vec<Value> {
        self.alloc(object_bytes(2 * VALUE), Node::Pair, vec![a, b])
    }

    fn slice(&mut self, items: Vec<Value>) -> Vec<Value> {
        self.alloc(slice_bytes(VALUE * items.len()), Node::Slice { len: items.len() }, items)
    }

    /// What becomes of `value` in a slot.
    fn fit(&self, width: Width, value: Value) -> Value {
        match (width, value) {
            (Width::Wide, _) => value,
            (Width::Narrow, Value::Object(index)) if self.objects[index].0 == Node::Pair => value,
            (Width::Small, Value::Number(number)) => Value::Number(number % (1 << 16)),
            _ => Value::Number(0),
        }
    }

    /// The slots of an object that the current task may touch, if it is a holder.
    fn slots(&self, object: usize) -> Option<Vec<usize>> {
        Some(self.lane.slots(*self.homes.get(&object)?, self.objects[object].1.len()))
    }

    fn find(&self, place: Place, stack: &[Value]) -> Option<(usize, usize)> {
        let slots = |value| self.identity(value).and_then(|id| self.slots(id)).unwrap_or_default();
        let (holder, index) = place.find(stack, slots)?;
        Some((self.identity(holder)?, index))
    }

    /// Writes a slot unless it holds something other than `old`, and says whether it did.
    fn write(
        &mut self,
        place: Place,
        old: Option<Pick>,
        new: Source,
        stack: &[Value],
    ) -> Option<bool> {
        let (holder, index) = self.find(place, stack)?;
        let Node::Holder(width, _) = self.objects[holder].0 else { unreachable!() };
        let current = self.objects[holder].1[index];
        let new = match new {
            Source::Stack(pick) => pick.from(stack),
            Source::Cycle(pick) => self.pair(pick.from(stack), Value::Object(holder))[0],
            Source::Push(pick) => self.pair(pick.from(stack), current)[0],
        };
        let expected = old.is_none_or(|old| self.fit(width, old.from(stack)) == current);
        if expected {
            self.objects[holder].1[index] = self.fit(width, new);
        }
        Some(expected)
    }

    fn ops(&mut self, ops: &[Op], mut stack: Vec<Value>) -> Results {
        for op in ops {
            stack.extend(self.op(op, &stack)?);
        }
        Ok(stack)
    }

    fn block(&mut self, block: &Block, stack: &[Value]) -> Results {
        let stack = self.ops(&block.ops, stack.to_vec())?;
        Ok(block.keep.iter().map(|pick| pick.from(&stack)).collect())
    }

    fn digest_of(&mut self, block: &Block, stack: &[Value]) -> Results {
        let results = self.block(block, stack)?;
        Ok(vec![Value::Number(self.digest(results))])
    }

    /// Both branches run, and the first one's panic wins.
    fn fork(&mut self, fork: &Fork, branch: impl Fn(&mut Self, &Block) -> Results) -> Results {
        let (parent, [left, right]) = (self.lane, self.lane.split());
        let [first, second] = [(left, &fork.first), (right, &fork.second)].map(|(lane, block)| {
            self.lane = lane;
            branch(self, block)
        });
        self.lane = parent;
        Ok([first?, second?].concat())
    }

    fn op(&mut self, op: &Op, stack: &[Value]) -> Results {
        Ok(match op {
            Op::Number(number) => vec![Value::Number(*number)],
            Op::Pair(a, b) => self.pair(a.from(stack), b.from(stack)),
            Op::Aligned(of) => self.alloc(object_bytes(64), Node::Aligned, vec![of.from(stack)]),
            Op::Unit => self.alloc(object_bytes(0), Node::Unit, vec![]),
            Op::Text { len } => self.alloc(slice_bytes(*len), Node::Text(pattern(*len)), vec![]),
            Op::Slice { len } => self.slice((0..*len).map(|i| Pick(i).from(stack)).collect()),
            Op::Build { len, item } => {
                // The slice counts even if its iterator panics.
                self.bytes += slice_bytes(VALUE * len);
                let items =
                    (0..*len).map(|_| Ok(Pick(0).from(&self.ops(&item.ops, stack.to_vec())?)));
                let items = items.collect::<Results>()?;
                self.alloc(0, Node::Slice { len: *len }, items)
            }
            Op::Garbage { len } => {
                self.bytes += slice_bytes(*len);
                vec![]
            }
            Op::Child(of, index) => vec![self.child(of.from(stack), *index)],
            Op::Owned { label, .. } => self.alloc(object_bytes(16), Node::Owned(*label), vec![]),
            Op::Holder { width, len, deal, fill } => {
                let stride = match width {
                    Width::Small => 2,
                    Width::Narrow => 8,
                    Width::Wide => VALUE,
                };
                let bytes = len.map_or(object_bytes(stride), |len| slice_bytes(len * stride));
                let slots = vec![self.fit(*width, fill.from(stack)); len.unwrap_or(1)];
                self.homes.insert(self.objects.len(), (self.lane, *deal));
                self.alloc(bytes, Node::Holder(*width, *len), slots)
            }
            Op::Get(place) => Vec::from_iter(
                self.find(*place, stack).map(|(holder, index)| self.objects[holder].1[index]),
            ),
            Op::Set(place, new) => {
                self.write(*place, None, *new, stack);
                vec![]
            }
            Op::Exchange(place, old, new) => Vec::from_iter(
                self.write(*place, *old, *new, stack).map(|done| Value::Number(done.into())),
            ),
            Op::Panic(payload) => return Err(*payload),
            Op::Catch(block) => {
                self.block(block, stack).unwrap_or_else(|payload| vec![Value::Number(payload)])
            }
            Op::Scope(block) => self.block(block, stack)?,
            Op::Digest(block) => self.digest_of(block, stack)?,
            Op::Par(fork) => self.fork(fork, |model, block| model.block(block, stack))?,
            Op::Join(fork) => self.fork(fork, |model, block| model.digest_of(block, stack))?,
            Op::Iterate { steps, step, panic } => {
                let state = (0..*steps)
                    .try_fold(vec![], |state, _| self.block(step, &[stack, &state].concat()))?;
                panic.map_or(Ok(state), Err)?
            }
            Op::Repeat { steps, step } => {
                (0..*steps).try_for_each(|_| self.block(step, stack).map(drop))?;
                vec![]
            }
        })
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
        let Value::Object(object) = value else { return vec![] };
        let all = &self.objects[object].1;
        self.slots(object)
            .map_or_else(|| all.clone(), |slots| slots.iter().map(|&i| all[i]).collect())
    }
}
