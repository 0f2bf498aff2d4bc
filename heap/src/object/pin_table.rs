//! How a reader pins an object in step with its owner's collector. It knows no objects, so that
//! loom can run it.

use std::ptr;

use rustc_hash::FxHashMap;
use tallyheap_accounting::sync::Ordering::Relaxed;
use tallyheap_accounting::sync::{AtomicU64, Mutex, MutexGuard, lock};

use super::atomic::back_off;

/// One chunk's pins, and the lock under which readers add to them. An object is named by its
/// *place*: the number of its first word in the chunk.
///
/// A collector [closes](Self::close) the table of every condemned chunk, which gives it the pins.
/// It then moves the other objects, updates the slots, and [opens](Self::open) the tables. A reader
/// holds a table open while it loads a slot and pins what it finds. So either the collector sees
/// the pin, or the reader sees the updated slot.
#[derive(Debug)]
pub struct PinTable {
    state: Mutex<State>,
    /// A bit for each place, set while some heap has pinned it. They change only under the lock.
    bits: Box<[AtomicU64]>,
}

#[derive(Debug, Default)]
struct State {
    closed: bool,
    /// How many bits are set.
    pinned: usize,
    /// The pins beyond the first, for the few places that several heaps have pinned.
    more: FxHashMap<usize, u32>,
}

impl PinTable {
    /// An open table for so many places.
    pub fn new(places: usize) -> Self {
        let bits = (0..places.div_ceil(64)).map(|_| AtomicU64::new(0)).collect();
        Self { state: Mutex::new(State::default()), bits }
    }

    /// Keeps readers out, and shows each pinned place.
    pub fn close(&self, mut pinned: impl FnMut(usize)) {
        let mut state = lock(&self.state);
        state.closed = true;
        for (index, word) in self.bits.iter().enumerate().take_while(|_| state.pinned > 0) {
            let mut word = word.load(Relaxed);
            while word != 0 {
                pinned(index * 64 + word.trailing_zeros() as usize);
                word &= word - 1;
            }
        }
    }

    /// Lets readers in again.
    pub fn open(&self) {
        lock(&self.state).closed = false;
    }

    /// Whether any place is pinned.
    pub fn has_pins(&self) -> bool {
        lock(&self.state).pinned > 0
    }

    /// Whether any heap has pinned `place`. It takes no lock, so only a heap that has can rely on it.
    #[inline]
    pub fn is_pinned(&self, place: usize) -> bool {
        self.bits[place / 64].load(Relaxed) >> (place % 64) & 1 != 0
    }

    /// Pins an object that something else keeps in place for the moment.
    pub fn add(&self, place: usize) {
        self.pin(&mut self.enter(), place);
    }

    /// Takes back one pin.
    pub fn unpin(&self, place: usize) {
        let state = &mut *lock(&self.state);
        assert!(self.is_pinned(place), "the object is pinned");
        match state.more.get_mut(&place) {
            None => {
                self.flip(place);
                state.pinned -= 1;
            }
            Some(1) => {
                state.more.remove(&place);
                if state.more.is_empty() {
                    state.more = FxHashMap::default();
                }
            }
            Some(more) => *more -= 1,
        }
    }

    /// Adds a pin, and says whether it is the only one.
    fn pin(&self, state: &mut State, place: usize) -> bool {
        let first = !self.is_pinned(place);
        if first {
            self.flip(place);
            state.pinned += 1;
        } else {
            *state.more.entry(place).or_default() += 1;
        }
        first
    }

    fn flip(&self, place: usize) {
        let word = &self.bits[place / 64];
        word.store(word.load(Relaxed) ^ 1 << (place % 64), Relaxed);
    }

    fn enter(&self) -> MutexGuard<'_, State> {
        let mut waits = 0;
        loop {
            let state = lock(&self.state);
            if !state.closed {
                return state;
            }
            drop(state);
            back_off(&mut waits);
        }
    }
}

/// A task that reads one slot.
pub trait Reader<'g> {
    /// What the slot holds.
    type Value;
    /// The address of an object.
    type Pointer: Copy;

    /// Loads the slot. Its pointers may be stale by the time that this returns.
    fn load(&self) -> Self::Value;
    /// A pointer of `value` that passes `filter` and that a parallel task could move.
    fn movable(
        &self,
        value: &Self::Value,
        filter: impl Fn(Self::Pointer) -> bool,
    ) -> Option<Self::Pointer>;
    /// The table of a pointer's chunk, and its place there. They must exist for a stale pointer too.
    fn table(pointer: Self::Pointer) -> (&'g PinTable, usize);
    /// Notes a new pin, after which the pointer is not movable. `first` if no other heap has one.
    fn pinned(&mut self, pointer: Self::Pointer, first: bool);
}

/// Returns a value that the slot held, with every movable pointer in it pinned.
pub fn read<'g, R: Reader<'g>>(reader: &mut R) -> R::Value {
    let mut value = reader.load();
    while let Some(pointer) = reader.movable(&value, |_| true) {
        let (table, _) = R::table(pointer);
        let mut state = table.enter();
        // Whatever the slot points to in this chunk now is valid, and stays so while the table is
        // held. Taking the new value, not the old, keeps a busy writer from starving the reader.
        value = reader.load();
        while let Some(pointer) = reader.movable(&value, |other| ptr::eq(R::table(other).0, table))
        {
            let first = table.pin(&mut state, R::table(pointer).1);
            reader.pinned(pointer, first);
        }
    }
    value
}
