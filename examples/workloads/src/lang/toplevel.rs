//! The globals, which last from one item to the next.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use tallyheap::{Array, Persistent, Runtime, Task};

use super::Output;
use super::code::Item;
use super::error::Error;
use super::machine::evaluate;
use super::parser::parse;
use super::value::{Term, Value, cons, items};

type Globals<'h> = Array<'h, Value<'h>>;

/// A name that is defined again keeps its slot. Closures have captured the old value if they need
/// it; otherwise it dies, and so does its code.
pub struct Toplevel {
    slots: HashMap<String, usize>,
    globals: Persistent<Globals<'static>>,
}

impl Toplevel {
    pub fn new(rt: &Runtime) -> Self {
        let globals = rt.persistent(|t| t.keep(t.new_array(8, Value::Unit)));
        Self { slots: HashMap::new(), globals }
    }

    pub fn parse(&self, source: &str, line: usize) -> Result<Vec<Item>, Error> {
        parse(source, line, &|name| self.slots.contains_key(name))
    }

    /// Runs an item, and shows its results if `echo`. One that raises defines nothing, and the
    /// items parsed along with it must then be dropped.
    pub fn run(&mut self, item: Item, out: &mut Output, echo: bool) -> Result<(), Error> {
        let slots = &mut self.slots;
        self.globals.update_with(|t, globals| {
            let globals = with_room(t, globals, slots.len() + item.defines.len());
            (t.keep(globals), run_item(t, globals, slots, item, out, echo))
        })
    }
}

fn with_room<'h>(t: &'h Task, globals: Globals<'h>, len: usize) -> Globals<'h> {
    if len <= globals.len() {
        return globals;
    }
    let larger = t.new_array(2 * len, Value::Unit);
    (0..globals.len()).for_each(|slot| larger.set(t, slot, globals.get(t, slot)));
    larger
}

fn run_item<'h>(
    t: &'h Task,
    globals: Globals<'h>,
    slots: &mut HashMap<String, usize>,
    Item { code, root, uses, defines }: Item,
    out: &mut Output,
    echo: bool,
) -> Result<(), Error> {
    let env = uses.iter().rfold(None, |env, name| cons(t, globals.get(t, slots[name]), env));
    let bytes = code.bytes();
    let term = Term { code: t.alloc_owned(code, bytes), id: root, env };
    let out = Mutex::new(out);
    let print = |line: &str| writeln!(out.lock().unwrap_or_else(PoisonError::into_inner), "{line}");
    let result = evaluate(t, term, &print)?.map_err(|raised| {
        let node = raised.from.node();
        let message = raised.value.display().unwrap_or_else(|too_long| too_long);
        Error::Raised {
            at: node.at,
            function: node.function.map(|label| label.name().into()),
            message,
        }
    })?;

    let show = |value: Value| value.show().unwrap_or_else(|too_long| format!("<{too_long}>"));
    match result {
        Value::List(values) if !defines.is_empty() => {
            for (name, value) in defines.into_iter().zip(items(values)) {
                if echo {
                    print(&format!("{name} = {}", show(value)))?;
                }
                let fresh = slots.len();
                globals.set(t, *slots.entry(name).or_insert(fresh), value);
            }
        }
        Value::Unit => {}
        _ if echo => print(&show(result))?,
        _ => {}
    }
    Ok(())
}
