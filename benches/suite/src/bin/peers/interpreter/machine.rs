//! The evaluator: the original's loop, with its frames in a vector.

use std::sync::{Arc, Mutex};

use tallyheap_workloads::lang::code::{Arm, Expr, Id, Literal};

use super::operators::{binary, fail, unary};
use super::value::{Closure, List, Outcome, Term, Value, cons, items};

enum Control<'c> {
    Evaluate(Term<'c>, List<'c>),
    Return(Outcome<'c>),
}

/// A term that waits for the value of one of its parts.
struct Frame<'c> {
    term: Term<'c>,
    env: List<'c>,
    /// The value of its first part, if it waits for the second.
    first: Option<Value<'c>>,
}

pub struct Machine<'c, 'o> {
    stack: Vec<Frame<'c>>,
    out: &'o Mutex<String>,
}

impl<'c, 'o> Machine<'c, 'o> {
    pub fn evaluate(term: Term<'c>, env: List<'c>, out: &'o Mutex<String>) -> Outcome<'c> {
        let mut machine = Self { stack: Vec::new(), out };
        let mut control = Control::Evaluate(term, env);
        loop {
            control = match control {
                Control::Evaluate(term, env) => machine.enter(term, env),
                Control::Return(outcome) => match machine.stack.pop() {
                    Some(frame) => machine.resume(frame, outcome),
                    None => return outcome,
                },
            };
        }
    }

    /// Evaluates a term that needs no frames.
    fn direct(&self, term: Term<'c>, env: &List<'c>) -> Outcome<'c> {
        let variable = |index| items(env).nth(index).expect("the parser resolved it").clone();
        let part = |id| self.direct(term.part(id), env);
        Ok(match &term.node().expr {
            Expr::Literal(Literal::Unit) => Value::Unit,
            Expr::Literal(Literal::Nil) => Value::List(None),
            &Expr::Literal(Literal::Bool(value)) => Value::Bool(value),
            &Expr::Literal(Literal::Int(value)) => Value::Int(value),
            Expr::Literal(Literal::Text(text)) => Value::text(text),
            &Expr::Builtin(builtin) => Value::Builtin(builtin),
            &Expr::Variable(index) => variable(index),
            Expr::Function(function) => {
                let env = function.captures.iter().rfold(None, |env, &i| cons(variable(i), env));
                Value::Closure(Arc::new(Closure { code: term.code, function, env }))
            }
            &Expr::Unary(operator, a) => return unary(operator, part(a)?, self.out),
            &Expr::Binary(operator, a, b) => return binary(operator, part(a)?, part(b)?),
            _ => unreachable!("the term is not direct"),
        })
    }

    fn enter(&mut self, term: Term<'c>, env: List<'c>) -> Control<'c> {
        let node = term.node();
        match node.expr {
            _ if node.direct.is_some() => Control::Return(self.direct(term, &env)),
            Expr::Par(a, b) => {
                let (out, copy) = (self.out, env.clone());
                let branch = |id, env| Self::evaluate(term.part(id), env, out);
                let (a, b) = rayon::join(|| branch(a, copy), || branch(b, env));
                Control::Return(a.and_then(|a| Ok(Value::Tuple(Arc::new([a, b?])))))
            }
            Expr::Unary(_, part)
            | Expr::Binary(_, part, _)
            | Expr::Apply(part, _)
            | Expr::If(part, ..)
            | Expr::Case(part, _)
            | Expr::Try(part, _) => self.wait(Frame { term, env, first: None }, part),
            _ => unreachable!("a term without parts is direct"),
        }
    }

    fn wait(&mut self, mut frame: Frame<'c>, part: Id) -> Control<'c> {
        let part = frame.term.part(part);
        if part.node().direct.is_some() {
            let outcome = self.direct(part, &frame.env);
            return self.resume(frame, outcome);
        }
        // After its second part, a term has no more use for its environment.
        let env = if frame.first.is_some() { frame.env.take() } else { frame.env.clone() };
        self.stack.push(frame);
        Control::Evaluate(part, env)
    }

    fn resume(&mut self, frame: Frame<'c>, outcome: Outcome<'c>) -> Control<'c> {
        let Frame { term, env, first } = frame;
        let expr = &term.node().expr;
        let value = match (outcome, expr) {
            (Err(raised), Expr::Try(_, arms)) => {
                return select(term, env, arms, raised).unwrap_or_else(|v| Control::Return(Err(v)));
            }
            (outcome @ Err(_), _) | (outcome, Expr::Try(..)) => return Control::Return(outcome),
            (Ok(value), _) => value,
        };
        match (expr, first, value) {
            (&Expr::Unary(operator, _), _, value)
            | (Expr::Apply(..), Some(Value::Builtin(operator)), value) => {
                Control::Return(unary(operator, value, self.out))
            }
            (&Expr::Binary(_, _, second) | &Expr::Apply(_, second), None, value) => {
                self.wait(Frame { term, env, first: Some(value) }, second)
            }
            (&Expr::Binary(operator, ..), Some(first), value) => {
                Control::Return(binary(operator, first, value))
            }
            (Expr::Apply(..), Some(Value::Closure(closure)), value) => call(closure, value),
            (&Expr::If(_, yes, no), _, Value::Bool(value)) => {
                Control::Evaluate(term.part(if value { yes } else { no }), env)
            }
            (Expr::Case(_, arms), _, value) => {
                select(term, env, arms, value).unwrap_or_else(|_| unmatched())
            }
            _ => Control::Return(fail("an operand has the wrong type")),
        }
    }
}

/// Gives `value` back if no arm matches it.
fn select<'c>(
    term: Term<'c>,
    env: List<'c>,
    arms: &[Arm],
    value: Value<'c>,
) -> Result<Control<'c>, Value<'c>> {
    match arms.iter().find(|(pattern, _)| value.matches(pattern)) {
        Some((pattern, body)) => Ok(Control::Evaluate(term.part(*body), value.bind(pattern, env))),
        None => Err(value),
    }
}

fn call<'c>(closure: Arc<Closure<'c>>, argument: Value<'c>) -> Control<'c> {
    let Closure { code, function, .. } = *closure;
    if !argument.matches(&function.parameter) {
        return unmatched();
    }
    let mut env = closure.env.clone();
    if function.recursive {
        env = cons(Value::Closure(closure), env);
    }
    Control::Evaluate(Term { code, id: function.body }, argument.bind(&function.parameter, env))
}

fn unmatched<'c>() -> Control<'c> {
    Control::Return(fail("no pattern matches the value"))
}
