//! The sort, for any ordered type without heap pointers.
//!
//! Such a type is a [`Leaf`]: it is the same at every heap lifetime, so it comes back from a fork
//! as plain `T`, with its bounds.

use tallyheap::{Leaf, Runtime, Slice, Task};

use crate::common;

/// Up to this many items are sorted, or merged, without a fork.
pub const GRAIN: usize = 2048;

/// `length` seeded numbers.
pub fn input(length: usize) -> Result<Vec<u64>, String> {
    let mut numbers = Vec::new();
    numbers.try_reserve_exact(length).map_err(|e| format!("cannot hold {length} numbers: {e}"))?;
    numbers.extend((0..length as u64).map(common::random));
    Ok(numbers)
}

/// Sorts `items` on the heap, and copies the result out before the run ends.
pub fn run<T: Leaf + Ord + Copy>(rt: &Runtime, items: &[T]) -> Vec<T> {
    rt.run(|t| sort(t, items, GRAIN).to_vec())
}

/// A stable sort. `grain` must be at least 2, so that every split makes progress.
pub fn sort<'h, T: Leaf + Ord + Copy>(t: &'h Task, items: &[T], grain: usize) -> Slice<'h, T> {
    assert!(grain >= 2, "a grain of {grain} is too small");
    if items.len() <= grain {
        return t.build_slice(items.iter().copied(), <[T]>::sort);
    }
    let (left, right) = items.split_at(items.len() / 2);
    let (left, right) = t.par(|t| t.keep(sort(t, left, grain)), |t| t.keep(sort(t, right, grain)));
    // A slice is never uninitialized, so it starts as copies of one item.
    let filler = std::iter::repeat_n(items[0], items.len());
    t.build_slice(filler, |out| merge(t, &left, &right, out, grain))
}

/// Cuts both inputs at the middle item of the longer, and fills the two parts of `out` in parallel.
fn merge<T: Leaf + Ord + Copy>(t: &Task, left: &[T], right: &[T], out: &mut [T], grain: usize) {
    if out.len() <= grain {
        return merge_in_sequence(left, right, out);
    }
    // Of equal items, those of `left` must come first.
    let (i, j) = if left.len() >= right.len() {
        let i = left.len() / 2;
        (i, right.partition_point(|item| *item < left[i]))
    } else {
        let j = right.len() / 2;
        (left.partition_point(|item| *item <= right[j]), j)
    };
    let (low, high) = out.split_at_mut(i + j);
    t.join(
        |t| merge(t, &left[..i], &right[..j], low, grain),
        |t| merge(t, &left[i..], &right[j..], high, grain),
    );
}

pub fn merge_in_sequence<T: Ord + Copy>(left: &[T], right: &[T], out: &mut [T]) {
    let (mut i, mut j) = (0, 0);
    while i < left.len() && j < right.len() {
        let from_left = left[i] <= right[j];
        out[i + j] = if from_left { left[i] } else { right[j] };
        i += usize::from(from_left);
        j += usize::from(!from_left);
    }
    out[i + j..].copy_from_slice(if i < left.len() { &left[i..] } else { &right[j..] });
}
