//! The interpreter of the examples with reference counts. It shares the lexer and the parser.
//!
//! It does less than the original: it has no limits and no labels, its errors say less, a closure
//! borrows its code, and a cycle through a ref is never freed.

mod machine;
mod operators;
mod value;

use std::collections::HashMap;
use std::sync::Mutex;

use tallyheap_suite::Checksum;
use tallyheap_workloads::lang::parser::parse;

use self::machine::Machine;
use self::value::{Term, Value, cons, items};

fn run_source(source: &str, out: &Mutex<String>) {
    let program = parse(source, 1, &|_| false).expect("the samples have no errors");
    let mut globals = HashMap::<&String, Value>::new();
    for item in &program {
        let env = item.uses.iter().rfold(None, |env, name| cons(globals[name].clone(), env));
        match Machine::evaluate(Term { code: &item.code, id: item.root }, env, out) {
            Ok(Value::List(values)) => {
                globals.extend(item.defines.iter().zip(items(&values).cloned()));
            }
            Ok(_) => {}
            Err(raised) => panic!("a sample raised {raised}"),
        }
    }
}

pub fn run(sources: &[String]) -> Checksum {
    let out = Mutex::default();
    sources.iter().for_each(|source| run_source(source, &out));
    Checksum::of(out.into_inner().expect("nothing panicked").bytes().map(u64::from))
}
