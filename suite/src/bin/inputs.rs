//! The seeded inputs, which are the same for every contender.

use crate::examples::common::random;

/// Numbers of 63 bits, which Java's signed integers put in the same order.
pub fn numbers(length: u64) -> Vec<u64> {
    (0..length).map(|index| random(index) >> 1).collect()
}

/// Update number `step` of `updates`: a key, and its new value or `None` to remove it.
///
/// There is a key for every 15 updates and three in four insert, so the map soon settles at one
/// entry for every 20.
pub fn update(step: u64, updates: u64) -> (u64, Option<u64>) {
    let bits = random(step);
    ((bits >> 2) % (updates / 15), (bits & 3 != 0).then_some(step))
}
