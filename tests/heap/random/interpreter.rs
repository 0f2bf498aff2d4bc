//! Runs a program on the real heap.

use std::cell::RefCell;
use std::hint::black_box;
use std::ops::ControlFlow::{Break, Continue};
use std::ptr;
use std::sync::LazyLock;
use std::time::Duration;

use tallyheap::{Array, Gc, Owned, Ref, Runtime, Slice, Str, Task, Trace};

use super::effects::{Token, Tokens, catch, throw};
use super::program::{Block, Fork, Lane, Op, Pick, Place, Source, Width};
use super::snapshot::{Graph, Node, Snapshot};
use crate::support::{Flag, MIB, pattern};

static TEXT: LazyLock<String> = LazyLock::new(|| pattern(MIB));

#[derive(Trace, Clone, Copy)]
#[repr(u8)]
enum Value<'h> {
    Number(u64),
    Pair(Pair<'h>),
    Aligned(Gc<'h, Aligned<'h>>),
    Unit(Gc<'h, ()>),
    Text(Str<'h>),
    Slice(Slice<'h, Value<'h>>),
    Owned(Owned<'h, Token>),
    SmallRef(Home, Ref<'h, u16>),
    NarrowRef(Home, Ref<'h, Option<Pair<'h>>>),
    WideRef(Home, Ref<'h, Value<'h>>),
    SmallArray(Home, Array<'h, u16>),
    NarrowArray(Home, Array<'h, Option<Pair<'h>>>),
    WideArray(Home, Array<'h, Value<'h>>),
}

type Pair<'h> = Gc<'h, [Value<'h>; 2]>;

/// Where a holder was made, and its deal.
#[derive(Trace, Clone, Copy)]
struct Home(Lane, u8);

#[derive(Trace)]
#[repr(align(64))]
struct Aligned<'h>(Value<'h>);

impl<'h> Value<'h> {
    fn small(self) -> u16 {
        if let Self::Number(number) = self { number as u16 } else { 0 }
    }

    fn narrow(self) -> Option<Pair<'h>> {
        if let Self::Pair(pair) = self { Some(pair) } else { None }
    }

    fn holder(self) -> Option<(Home, Width, Option<usize>)> {
        Some(match self {
            Self::SmallRef(home, _) => (home, Width::Small, None),
            Self::NarrowRef(home, _) => (home, Width::Narrow, None),
            Self::WideRef(home, _) => (home, Width::Wide, None),
            Self::SmallArray(home, array) => (home, Width::Small, Some(array.len())),
            Self::NarrowArray(home, array) => (home, Width::Narrow, Some(array.len())),
            Self::WideArray(home, array) => (home, Width::Wide, Some(array.len())),
            _ => return None,
        })
    }

    fn slots(self, lane: Lane) -> Vec<usize> {
        self.holder()
            .map_or(vec![], |(Home(home, deal), _, len)| lane.slots((home, deal), len.unwrap_or(1)))
    }

    fn get(self, t: &'h Task, index: usize) -> Self {
        let widen = |pair: Option<Pair<'h>>| pair.map_or(Self::Number(0), Self::Pair);
        match self {
            Self::SmallRef(_, slot) => Self::Number(slot.get(t).into()),
            Self::NarrowRef(_, slot) => widen(slot.get(t)),
            Self::WideRef(_, slot) => slot.get(t),
            Self::SmallArray(_, array) => Self::Number(array.get(t, index).into()),
            Self::NarrowArray(_, array) => widen(array.get(t, index)),
            Self::WideArray(_, array) => array.get(t, index),
            _ => unreachable!(),
        }
    }

    fn set(self, t: &'h Task, index: usize, new: Self) {
        match self {
            Self::SmallRef(_, slot) => slot.set(t, new.small()),
            Self::NarrowRef(_, slot) => slot.set(t, new.narrow()),
            Self::WideRef(_, slot) => slot.set(t, new),
            Self::SmallArray(_, array) => array.set(t, index, new.small()),
            Self::NarrowArray(_, array) => array.set(t, index, new.narrow()),
            Self::WideArray(_, array) => array.set(t, index, new),
            _ => unreachable!(),
        }
    }

    fn exchange(self, t: &'h Task, index: usize, old: Self, new: Self) -> bool {
        let outcome = match self {
            Self::SmallRef(_, slot) => slot.compare_exchange(t, old.small(), new.small()),
            Self::NarrowRef(_, slot) => slot.compare_exchange(t, old.narrow(), new.narrow()),
            Self::WideRef(_, slot) => slot.compare_exchange(t, old, new),
            Self::SmallArray(_, array) => {
                array.compare_exchange(t, index, old.small(), new.small())
            }
            Self::NarrowArray(_, array) => {
                array.compare_exchange(t, index, old.narrow(), new.narrow())
            }
            Self::WideArray(_, array) => array.compare_exchange(t, index, old, new),
            _ => unreachable!(),
        };
        outcome.is_ok()
    }
}

#[derive(Clone, Copy)]
struct Interpreter<'a> {
    has_thieves: bool,
    tokens: &'a Tokens,
    lane: Lane,
}

pub fn run(rt: &Runtime, program: &[Op]) -> Result<Snapshot, u64> {
    let tokens = Tokens::default();
    let interpreter =
        Interpreter { has_thieves: rt.procs() > 1, tokens: &tokens, lane: Lane::default() };
    let outcome = catch(|| {
        rt.run(|t| {
            interpreter.view(t).snapshot(interpreter.ops(t, program, vec![Value::Number(0)]))
        })
    });
    tokens.assert_each_dropped_once();
    outcome
}

impl Interpreter<'_> {
    fn view<'h, 'p>(&self, t: &'h Task<'p>) -> View<'h, 'p> {
        View { t, lane: self.lane, holders: RefCell::default() }
    }

    fn branches(&self) -> [Self; 2] {
        self.lane.split().map(|lane| Self { lane, ..*self })
    }

    /// The holder and the index of a write, and its value.
    fn prepare<'h>(
        &self,
        t: &'h Task,
        place: Place,
        new: Source,
        stack: &[Value<'h>],
    ) -> Option<(Value<'h>, usize, Value<'h>)> {
        let (holder, index) = place.find(stack, |value| value.slots(self.lane))?;
        let new = match new {
            Source::Stack(pick) => pick.from(stack),
            Source::Cycle(pick) => Value::Pair(t.alloc([pick.from(stack), holder])),
            Source::Push(pick) => Value::Pair(t.alloc([pick.from(stack), holder.get(t, index)])),
        };
        Some((holder, index, new))
    }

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
            Op::Child(of, index) => vec![self.view(t).child(of.from(stack), *index)],
            Op::Owned { label, outside } => {
                vec![Value::Owned(t.alloc_owned(self.tokens.issue(*label), *outside as u64))]
            }
            Op::Holder { width, len, deal, fill } => {
                let (home, fill) = (Home(self.lane, *deal), fill.from(stack));
                vec![match (width, *len) {
                    (Width::Small, None) => Value::SmallRef(home, t.new_ref(fill.small())),
                    (Width::Narrow, None) => Value::NarrowRef(home, t.new_ref(fill.narrow())),
                    (Width::Wide, None) => Value::WideRef(home, t.new_ref(fill)),
                    (Width::Small, Some(len)) => {
                        Value::SmallArray(home, t.new_array(len, fill.small()))
                    }
                    (Width::Narrow, Some(len)) => {
                        Value::NarrowArray(home, t.new_array(len, fill.narrow()))
                    }
                    (Width::Wide, Some(len)) => Value::WideArray(home, t.new_array(len, fill)),
                }]
            }
            Op::Get(place) => {
                let slot = place.find(stack, |value| value.slots(self.lane));
                Vec::from_iter(slot.map(|(holder, index)| holder.get(t, index)))
            }
            Op::Set(place, new) => {
                if let Some((holder, index, new)) = self.prepare(t, *place, *new, stack) {
                    holder.set(t, index, new);
                }
                vec![]
            }
            Op::Exchange(place, old, new) => {
                let Some((holder, index, new)) = self.prepare(t, *place, *new, stack) else {
                    return vec![];
                };
                let old = old.map_or_else(|| holder.get(t, index), |old| old.from(stack));
                vec![Value::Number(holder.exchange(t, index, old, new).into())]
            }
            Op::Panic(payload) => throw(*payload),
            Op::Catch(block) => catch(|| self.block(t, block, stack))
                .unwrap_or_else(|payload| vec![Value::Number(payload)]),
            Op::Scope(block) => t.scope(|t| t.keep(self.block(t, block, stack))),
            Op::Digest(block) => {
                vec![Value::Number(
                    t.scope(|t| t.keep(self.view(t).digest(self.block(t, block, stack)))),
                )]
            }
            Op::Par(fork) => {
                let (started, [left, right]) = (Flag::default(), self.branches());
                let (a, b) = t.par(
                    |t| t.keep(left.first(t, fork, &started, stack)),
                    |t| t.keep(right.second(t, fork, &started, stack)),
                );
                [a, b].concat()
            }
            Op::Join(fork) => {
                let (started, [left, right]) = (Flag::default(), self.branches());
                let (a, b) = t.join(
                    |t| left.view(t).digest(left.first(t, fork, &started, stack)),
                    |t| right.view(t).digest(right.second(t, fork, &started, stack)),
                );
                vec![Value::Number(a), Value::Number(b)]
            }
            Op::Repeat { steps, step } => {
                t.iterate(*steps, |t, left| {
                    if left == 0 {
                        return t.done(());
                    }
                    self.block(t, step, stack);
                    t.again(left - 1)
                });
                vec![]
            }
            Op::Iterate { steps, step, panic } => {
                t.iterate((*steps, Vec::<Value>::new()), |t, (left, state)| {
                    t.keep(match left {
                        0 => Break(panic.map_or(state, |payload| throw(payload))),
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

/// The heap as one task may see it.
struct View<'h, 'p> {
    t: &'h Task<'p>,
    lane: Lane,
    holders: RefCell<Vec<Value<'h>>>,
}

impl<'h> Graph<Value<'h>> for View<'h, '_> {
    fn identity(&self, value: Value<'h>) -> Option<usize> {
        match value {
            Value::Number(_) => None,
            Value::Pair(pair) => Some(address(&*pair)),
            Value::Aligned(aligned) => Some(address(&*aligned)),
            Value::Unit(unit) => Some(address(&*unit)),
            Value::Text(text) => Some(address(&*text)),
            Value::Slice(items) => Some(address(&*items)),
            Value::Owned(token) => Some(address(&*token)),
            // A holder shows no address, so it gets its place in a list. No address is that low.
            holder => {
                let mut holders = self.holders.borrow_mut();
                let known = holders.iter().position(|other| other.same(&holder));
                known.or_else(|| {
                    holders.push(holder);
                    Some(holders.len() - 1)
                })
            }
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
            Value::Owned(token) => Node::Owned(token.label()),
            holder => {
                let (_, width, len) = holder.holder().expect("all else is a holder");
                Node::Holder(width, len)
            }
        }
    }

    fn children(&self, value: Value<'h>) -> Vec<Value<'h>> {
        match value {
            Value::Number(_) | Value::Unit(_) | Value::Text(_) | Value::Owned(_) => vec![],
            Value::Pair(pair) => pair.to_vec(),
            Value::Aligned(aligned) => vec![aligned.0],
            Value::Slice(items) => items.to_vec(),
            holder => holder.slots(self.lane).iter().map(|&i| holder.get(self.t, i)).collect(),
        }
    }
}
