//! The operators and the built-in functions.

use std::sync::{Arc, Mutex, MutexGuard};

use tallyheap_workloads::lang::code::{Binary, Unary};

use super::value::{Outcome, Value, cons, items};

#[cold]
pub fn fail<'c>(message: &str) -> Outcome<'c> {
    Err(Value::text(message))
}

fn integer<'c>(result: Option<i64>) -> Outcome<'c> {
    result.map_or_else(|| fail("integer overflow"), |n| Ok(Value::Int(n)))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("nothing panicked")
}

pub fn unary<'c>(operator: Unary, value: Value<'c>, out: &Mutex<String>) -> Outcome<'c> {
    Ok(match (operator, value) {
        (Unary::Negate, Value::Int(n)) => integer(n.checked_neg())?,
        (Unary::Not, Value::Bool(value)) => Value::Bool(!value),
        (Unary::Ref, value) => Value::Ref(Arc::new(Mutex::new(value))),
        (Unary::Read, Value::Ref(cell)) => lock(&cell).clone(),
        (Unary::String, value) => Value::text(&value.to_string()),
        (Unary::Size, Value::Text(text)) => Value::Int(text.chars().count() as i64),
        (Unary::Int, Value::Text(text)) => integer(text.parse().ok())?,
        (Unary::Tuple, Value::List(list)) => {
            // With a known length, the tuple is collected straight into its allocation.
            let mut rest = items(&list).cloned();
            let values = (0..items(&list).count()).map(|_| rest.next().expect("it was counted"));
            Value::Tuple(values.collect())
        }
        (Unary::Print, value) => {
            lock(out).push_str(&format!("{value}\n"));
            Value::Unit
        }
        (Unary::Raise, value) => return Err(value),
        _ => return fail("an operand has the wrong type"),
    })
}

#[inline]
pub fn binary<'c>(operator: Binary, a: Value<'c>, b: Value<'c>) -> Outcome<'c> {
    use Value::{Bool, Int, Text};

    let order = match (operator, a, b) {
        (Binary::Add, Int(a), Int(b)) => return integer(a.checked_add(b)),
        (Binary::Subtract, Int(a), Int(b)) => return integer(a.checked_sub(b)),
        (Binary::Multiply, Int(a), Int(b)) => return integer(a.checked_mul(b)),
        (Binary::Divide | Binary::Remainder, Int(_), Int(0)) => return fail("division by zero"),
        (Binary::Divide, Int(a), Int(b)) => return integer(a.checked_div(b)),
        (Binary::Remainder, Int(a), Int(b)) => return Ok(Int(a.wrapping_rem(b))),
        (Binary::Equal, a, b) => return Ok(Bool(a.equals(&b))),
        (Binary::Unequal, a, b) => return Ok(Bool(!a.equals(&b))),
        (Binary::Cons, head, Value::List(tail)) => return Ok(Value::List(cons(head, tail))),
        (Binary::Concat, Text(a), Text(b)) => return Ok(Value::text(&[&*a, &*b].concat())),
        (Binary::Assign, Value::Ref(cell), value) => {
            *lock(&cell) = value;
            return Ok(Value::Unit);
        }
        (_, Int(a), Int(b)) => Some(a.cmp(&b)),
        (_, Text(a), Text(b)) => Some(a.cmp(&b)),
        _ => None,
    };
    match (operator, order) {
        (Binary::Less, Some(order)) => Ok(Bool(order.is_lt())),
        (Binary::AtMost, Some(order)) => Ok(Bool(order.is_le())),
        (Binary::Greater, Some(order)) => Ok(Bool(order.is_gt())),
        (Binary::AtLeast, Some(order)) => Ok(Bool(order.is_ge())),
        _ => fail("an operand has the wrong type"),
    }
}
