//! Which objects of a space other tasks may reach (I6).
//!
//! The space has a position after which all is private. Each chunk's tag repeats that for its own
//! objects, so that another task can tell in one look whether it may use one.

use super::{Position, Space};

impl Space {
    /// No other task can reach what lies after this.
    pub fn private(&self) -> Position {
        self.private
    }

    /// Notes that other tasks may now reach every object that exists.
    pub fn publish(&mut self) {
        let frontier = self.position();
        let before = std::mem::replace(&mut self.private, frontier);
        let closed = before.open.into_iter().chain(before.chunks..frontier.chunks);
        for index in closed.filter(|&index| Some(index) != frontier.open) {
            self.chunks[index].first().tag().publish_all();
        }
        if let Some(open) = frontier.open {
            self.chunks[open].first().tag().publish_below(frontier.address);
        }
    }

    /// Notes that no other task can reach anything from `start` on.
    pub fn mark_private(&mut self, start: Position) {
        if start < self.private {
            if let Some(open) = start.open {
                self.chunks[open].first().tag().publish_below(start.address);
            }
            self.chunks[start.chunks..].iter().for_each(|chunk| chunk.first().tag().publish_none());
            self.private = start;
        }
    }
}
