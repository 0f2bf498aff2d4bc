//! A read, a write and an exchange against the owner's collection.
//!
//! The slots, the gates and the read barrier are the shipped ones. Objects are stand-ins: cells, so
//! that loom reports any access that races with a copy or a free.

use std::ptr;
use std::sync::Arc;

use loom::cell::UnsafeCell;
use loom::sync::atomic::{AtomicPtr, Ordering};
use loom::thread::{self, JoinHandle};
use tallyheap_heap::gate::{self, Gate, Reader};
use tallyheap_heap::protocol::{Atom, Place, SeqLock, Word};

use crate::explore;

/// The owner's object, where its collector copies it, and an object of the other task.
const ORIGINAL: usize = 0;
const COPY: usize = 1;
const OTHERS: usize = 2;
const FREED: u32 = 0xDB;

struct Cell(AtomicPtr<u8>);

impl Atom for Cell {
    fn get(&self, order: Ordering) -> Word {
        self.0.load(order)
    }

    fn set(&self, word: Word, order: Ordering) {
        self.0.swap(word, order);
    }

    fn swap_if(&self, old: Word, new: Word, order: Ordering) -> bool {
        self.0.compare_exchange(old, new, order, Ordering::Relaxed).is_ok()
    }
}

/// One slot of `WIDTH` words, which all hold the same pointer unless the value is torn. Each object
/// has a chunk of its own.
struct World<const WIDTH: usize> {
    words: [Cell; WIDTH],
    lock: SeqLock,
    objects: [UnsafeCell<u32>; 3],
    gates: [Gate; 3],
}

#[derive(Clone, Copy)]
struct Pointer<'w>(usize, &'w Gate);

fn words<const WIDTH: usize>(object: usize) -> [Word; WIDTH] {
    [ptr::without_provenance_mut(object); WIDTH]
}

fn object_in(words: &[Word]) -> usize {
    assert!(words.iter().all(|word| *word == words[0]), "a torn value");
    words[0].addr()
}

impl<const WIDTH: usize> World<WIDTH> {
    /// Runs `other` beside the owner's collection, and returns the world after both.
    fn race(other: impl FnOnce(&Self) + 'static) -> Arc<Self> {
        let world = Arc::new(Self {
            words: words(ORIGINAL).map(|word| Cell(AtomicPtr::new(word))),
            lock: SeqLock::default(),
            objects: [42, FREED, FREED].map(UnsafeCell::new),
            gates: std::array::from_fn(|_| Gate::new(3)),
        });
        let shared = world.clone();
        let other: JoinHandle<()> = thread::spawn(move || other(&shared));
        world.collect();
        other.join().unwrap();
        world
    }

    fn place(&self) -> Place<'_, Cell> {
        if WIDTH == 1 {
            Place::Narrow(&self.words[0])
        } else {
            Place::Wide(&self.words, &self.lock)
        }
    }

    fn load(&self) -> usize {
        let mut value = words::<WIDTH>(0);
        self.place().load(&mut value);
        object_in(&value)
    }

    fn exchange(&self, old: usize, new: usize) -> bool {
        self.place().update(&mut words::<WIDTH>(0), |value| {
            let same = object_in(value) == old;
            value.copy_from_slice(&words::<WIDTH>(new));
            same
        })
    }

    fn contents(&self, object: usize) -> u32 {
        // SAFETY: loom checks the access.
        self.objects[object].with(|contents| unsafe { *contents })
    }

    fn fill(&self, object: usize, contents: u32) {
        // SAFETY: loom checks the access.
        self.objects[object].with_mut(|place| unsafe { *place = contents });
    }

    /// The collector's steps, in its order.
    fn collect(&self) {
        let mut pinned = Vec::new();
        self.gates[ORIGINAL].close(|place| pinned.push(place));
        if pinned.is_empty() && self.load() == ORIGINAL {
            self.fill(COPY, self.contents(ORIGINAL));
            self.exchange(ORIGINAL, COPY);
        }
        self.gates[ORIGINAL].open();
        if pinned.is_empty() {
            self.fill(ORIGINAL, FREED);
        }
    }

    fn read(&self) -> usize {
        gate::read(&mut OtherTask { world: self, pinned: Vec::new() })
    }
}

struct OtherTask<'w, const WIDTH: usize> {
    world: &'w World<WIDTH>,
    pinned: Vec<usize>,
}

impl<'w, const WIDTH: usize> Reader<'w> for OtherTask<'w, WIDTH> {
    type Value = usize;
    type Pointer = Pointer<'w>;

    fn load(&self) -> usize {
        self.world.load()
    }

    fn loose(&self, &object: &usize, filter: impl Fn(Pointer<'w>) -> bool) -> Option<Pointer<'w>> {
        let pointer = Pointer(object, &self.world.gates[object]);
        (object != OTHERS && !self.pinned.contains(&object) && filter(pointer)).then_some(pointer)
    }

    fn gate(Pointer(object, gate): Pointer<'w>) -> (&'w Gate, usize) {
        (gate, object)
    }

    fn pinned(&mut self, pointer: Pointer<'w>, _first: bool) {
        self.pinned.push(pointer.0);
    }
}

fn read<const WIDTH: usize>() {
    explore(3, || {
        let world = World::<WIDTH>::race(|world| assert_eq!(world.contents(world.read()), 42));
        assert_eq!(world.contents(world.load()), 42);
    });
}

fn write<const WIDTH: usize>() {
    explore(3, || {
        let world = World::<WIDTH>::race(|world| {
            world.fill(OTHERS, 7);
            world.place().store(&words::<WIDTH>(OTHERS));
        });
        assert_eq!(world.load(), OTHERS, "the collector undid a write");
    });
}

/// What a task has read is pinned, so its exchange cannot fail because the object moved.
fn exchange<const WIDTH: usize>() {
    explore(3, || {
        let world = World::<WIDTH>::race(|world| {
            let old = world.read();
            world.fill(OTHERS, world.contents(old) + 1);
            assert!(world.exchange(old, OTHERS));
            assert!(!world.exchange(old, old));
        });
        assert_eq!(world.contents(world.load()), 43);
    });
}

#[test]
fn a_reader_gets_a_whole_object_that_stays_put() {
    read::<1>();
    read::<2>();
}

/// Two heaps pin one object, and one of them lets go.
#[test]
fn an_object_stays_until_its_last_pin_goes() {
    explore(3, || {
        World::<1>::race(|world| {
            let (first, second) = (world.read(), world.read());
            assert_eq!(first, second);
            world.gates[first].unpin(first);
            assert_eq!(world.contents(second), 42);
            world.gates[second].unpin(second);
            assert!(!world.gates[second].is_pinned(second));
        });
    });
}

#[test]
fn a_write_is_not_lost_to_the_collector() {
    write::<1>();
    write::<2>();
}

#[test]
fn an_exchange_sees_the_pointer_that_was_read() {
    exchange::<1>();
    exchange::<2>();
}
