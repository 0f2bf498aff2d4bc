//! The functional merge sort: each call returns a new slice, and frees those of its halves.

use tallyheap_suite::inputs;
use tallyheap_suite::{Checksum, Clock};
use tallyheap_workloads::merge_sort::{GRAIN, merge_in_sequence};

fn sort(items: &[u64]) -> Box<[u64]> {
    if items.len() <= GRAIN {
        let mut sorted = Box::<[u64]>::from(items);
        sorted.sort();
        return sorted;
    }
    let (left, right) = items.split_at(items.len() / 2);
    let (left, right) = rayon::join(|| sort(left), || sort(right));
    let mut merged = vec![0; items.len()].into_boxed_slice();
    merge(&left, &right, &mut merged);
    merged
}

fn merge(left: &[u64], right: &[u64], out: &mut [u64]) {
    if out.len() <= GRAIN {
        return merge_in_sequence(left, right, out);
    }
    // Equal integers cannot be told apart, so the sides may change places.
    let (long, short) = if left.len() >= right.len() { (left, right) } else { (right, left) };
    let i = long.len() / 2;
    let j = short.partition_point(|&item| item < long[i]);
    let (low, high) = out.split_at_mut(i + j);
    rayon::join(|| merge(&long[..i], &short[..j], low), || merge(&long[i..], &short[j..], high));
}

pub fn run(clock: &mut Clock, length: u64) -> Checksum {
    let numbers = clock.input(|| inputs::numbers(length));
    let sorted = sort(numbers);
    clock.aside(|| Checksum::of(sorted.iter().copied()))
}
