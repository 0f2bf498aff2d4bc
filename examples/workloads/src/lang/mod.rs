//! A small, dynamically typed, parallel ML.
//!
//! A program is a row of definitions (`let p = e`, `let f x y = e`, `let rec f x = e`) and
//! expressions. `;;` ends either, and is needed only before an expression. `(* Comments *)` nest.
//!
//! | Kind | Forms |
//! |---|---|
//! | Values | `1`, `true`, `()`, `"a\n"`, `(a, b)`, `[a, b]`, `fn x y => e` |
//! | Patterns | `_`, `x`, `1`, `true`, `()`, `"a"`, `(p, q)`, `[p, q]`, `p :: q` |
//! | Control | `let .. in e`, `if a then b else c`, `case e of p => a \| q => b`, `a; b` |
//! | Errors | `raise e`, `try e handle p => a \| q => b`; a run-time error raises its message |
//! | Forks | `par (a, b)` gives a pair. Both run to their end, and the first one's error wins |
//! | Operators, loosest first | `:=`, `\|\|`, `&&`, `= <> < <= > >=`, `::`, `+ - ^`, `* / %` |
//! | Prefixes | `-e`, `!r` |
//! | Functions | `print`, `string`, `int`, `size`, `not`, `ref`, `raise` |
//!
//! As in OCaml, the body of a `let`, a `fn` or an arm takes in a following `;`, and a branch of an
//! `if` does not. Integers have 64 bits, and overflow is an error.

pub mod code;
mod error;
mod lexer;
mod machine;
mod names;
mod operators;
pub mod parser;
mod repl;
pub mod samples;
mod toplevel;
mod value;

use std::io::Write;

use tallyheap::Runtime;

pub use self::error::Error;
pub use self::repl::repl;

/// Where `print` writes, from whichever processor runs it.
pub type Output<'a> = dyn Write + Send + 'a;

/// Runs a whole program on a heap of its own. None of it runs if it has a syntax error.
///
/// `par` nests on the processors' stacks, for which 16 MiB are enough. Nothing else does.
pub fn run_source(rt: &Runtime, source: &str, out: &mut Output) -> Result<(), Error> {
    let mut toplevel = toplevel::Toplevel::new(rt);
    toplevel.parse(source, 1)?.into_iter().try_for_each(|item| toplevel.run(item, out, false))
}
