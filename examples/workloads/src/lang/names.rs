//! Turns names into indices.
//!
//! An environment is a list: the function's locals, newest first, then what it has captured. A
//! closure captures only what it uses, so a loop that passes closures on builds no chain of them.

use tallyheap::Label;

/// The variables of one function, or of one item at the top level.
#[derive(Default)]
pub struct Scope<'s> {
    pub function: Option<Label>,
    pub locals: Vec<&'s str>,
    pub captures: Vec<&'s str>,
}

impl<'s> Scope<'s> {
    pub fn binds(&self, name: &str) -> bool {
        self.locals.contains(&name)
    }

    /// Captures `name` if it is no local.
    pub fn index(&mut self, name: &'s str) -> usize {
        let mut known = self.locals.iter().rev().chain(&self.captures);
        known.position(|&other| other == name).unwrap_or_else(|| {
            self.captures.push(name);
            self.locals.len() + self.captures.len() - 1
        })
    }
}
