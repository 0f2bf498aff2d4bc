//! Sums and shares that no figure in a file can overflow.

use std::cmp::Reverse;

/// The sum, or `u64::MAX` if it is more.
pub(crate) fn sum(values: impl IntoIterator<Item = u64>) -> u64 {
    values.into_iter().fold(0, u64::saturating_add)
}

/// Adds `more` to `total`, up to `u64::MAX`.
pub(crate) fn add(total: &mut u64, more: u64) {
    *total = total.saturating_add(more);
}

/// `part / whole`, unless `whole` is 0.
pub(crate) fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// Divides `total` in proportion to `weights`, by the method of the largest remainder.
///
/// The parts add up to `total`, unless all the weights are 0. Then so are the parts.
pub(crate) fn apportion(total: u64, weights: impl IntoIterator<Item = u64>) -> Vec<u64> {
    let weights: Vec<u128> = weights.into_iter().map(u128::from).collect();
    let whole: u128 = weights.iter().sum();
    if whole == 0 {
        return vec![0; weights.len()];
    }
    let quota = |i: usize| weights[i] * u128::from(total);
    let mut parts: Vec<u64> = (0..weights.len()).map(|i| (quota(i) / whole) as u64).collect();
    let left = total - parts.iter().sum::<u64>();
    let mut order: Vec<usize> = (0..weights.len()).collect();
    order.sort_by_cached_key(|&i| Reverse(quota(i) % whole));
    for &i in &order[..left as usize] {
        parts[i] += 1;
    }
    parts
}

/// `value`, or `u64::MAX` if it is more.
pub(crate) fn clamp(value: u128) -> u64 {
    value.try_into().unwrap_or(u64::MAX)
}
