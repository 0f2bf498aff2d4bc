//! How many branches a worker may share, as a function of the time.

use std::time::Duration;

use super::signal::ForkClass;

/// A token accrues each beat, and an idle worker raises signals at most this often. A steal costs
/// a few microseconds, so this keeps the overhead to a few percent.
pub(super) const BEAT: Duration = Duration::from_micros(50);

/// Gains a token every `BEATS` beats, up to `MOST`. Times are nanoseconds from any fixed moment.
#[derive(Clone, Copy, Default)]
struct Bucket<const BEATS: u64, const MOST: u64> {
    /// When it will be full, if no more is spent.
    full_at: u64,
}

impl<const BEATS: u64, const MOST: u64> Bucket<BEATS, MOST> {
    const PERIOD: u64 = BEATS * BEAT.as_nanos() as u64;

    fn has_token(self, now: u64) -> bool {
        self.full_at <= now + (MOST - 1) * Self::PERIOD
    }

    /// An empty bucket goes into no debt.
    fn spend(&mut self, now: u64) {
        self.full_at = (self.full_at.max(now) + Self::PERIOD).min(now + MOST * Self::PERIOD);
    }
}

/// One worker's tokens. Any fork can spend the common ones. Each class of forks also has a small
/// reserve, so that a burst of forks at one place in the source cannot starve those at another.
#[derive(Default)]
pub(super) struct Tokens {
    common: Bucket<1, 64>,
    reserves: [Bucket<16, 8>; ForkClass::COUNT],
}

impl Tokens {
    pub fn refill(&mut self) {
        self.common = Bucket::default();
    }

    /// Pays for one branch that is shared at a fork of this class, or else at a safepoint. Says
    /// whether there is a token for another.
    pub fn spend(&mut self, now: u64, fork: Option<ForkClass>) -> bool {
        self.common.spend(now);
        self.has_common(now)
            || fork.is_some_and(|class| {
                let reserve = &mut self.reserves[class.index()];
                reserve.spend(now);
                reserve.has_token(now)
            })
    }

    pub fn has_common(&self, now: u64) -> bool {
        self.common.has_token(now)
    }

    /// The classes whose reserve is empty.
    pub fn exhausted(&self, now: u64) -> impl Iterator<Item = ForkClass> {
        ForkClass::all().filter(move |class| !self.reserves[class.index()].has_token(now))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many branches forks on this line can share at one moment.
    fn burst(tokens: &mut Tokens, now: u64, line: u32) -> usize {
        1 + (0..).take_while(|_| tokens.spend(now, Some(ForkClass::of_line(line)))).count()
    }

    #[test]
    fn a_burst_leaves_the_reserves_of_other_lines() {
        let mut tokens = Tokens::default();
        assert_eq!(burst(&mut tokens, 0, 10), 63 + 8);
        assert!(tokens.exhausted(0).eq([ForkClass::of_line(10)]));
        assert_eq!(burst(&mut tokens, 0, 10), 1);
        assert_eq!(burst(&mut tokens, 0, 11), 8);
    }

    #[test]
    fn tokens_come_back_with_time_up_to_a_limit() {
        let mut tokens = Tokens::default();
        burst(&mut tokens, 0, 1);
        assert_eq!(burst(&mut tokens, 10 * BEAT.as_nanos() as u64, 1), 10);
        assert_eq!(burst(&mut tokens, 1 << 40, 1), 63 + 8);
    }
}
