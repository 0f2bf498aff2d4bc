use tallyheap::{Owned, Plain};

type General = for<'a> fn(&'a u8);
type Special = fn(&'static u8);

fn plain(function: Plain<General>) -> Plain<Special> {
    function
}

fn owned(function: Owned<'_, General>) -> Owned<'_, Special> {
    function
}

fn main() {}
