//! A thread's place to block.

use std::sync::PoisonError;
use std::time::Duration;

use tallyheap_accounting::sync::{Condvar, Mutex, lock};

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Running,
    Parked,
    Woken,
}

/// One thread parks here and any thread wakes it. A wake-up that comes first is kept.
#[derive(Default)]
pub(super) struct Parker {
    state: Mutex<State>,
    woken: Condvar,
}

impl Parker {
    /// Blocks until a wake-up or the timeout. It may return early.
    pub fn park(&self, timeout: Option<Duration>) {
        let mut state = lock(&self.state);
        if *state != State::Woken {
            *state = State::Parked;
            state = match timeout {
                Some(time) => {
                    self.woken.wait_timeout(state, time).unwrap_or_else(PoisonError::into_inner).0
                }
                None => self.woken.wait(state).unwrap_or_else(PoisonError::into_inner),
            };
        }
        *state = State::Running;
    }

    pub fn wake(&self) {
        let before = std::mem::replace(&mut *lock(&self.state), State::Woken);
        if before == State::Parked {
            self.woken.notify_one();
        }
    }
}
