// The derive reads `u64`, and a reference to the real field coerces to one. If that compiled, the
// collector would miss the pointer beside the number.
use std::ops::{Deref, DerefMut};

use tallyheap::{Gc, Trace};

struct Disguise<'h>(u64, Gc<'h, u64>);

impl Deref for Disguise<'_> {
    type Target = u64;

    fn deref(&self) -> &u64 {
        &self.0
    }
}

impl DerefMut for Disguise<'_> {
    fn deref_mut(&mut self) -> &mut u64 {
        &mut self.0
    }
}

#[derive(Trace)]
#[tallyheap_retype::retype(Gc<'h, u64>, Disguise<'h>)]
struct Retyped<'h>(Gc<'h, u64>, u64);

fn main() {}
