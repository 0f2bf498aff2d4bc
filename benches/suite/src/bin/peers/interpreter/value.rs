//! The values of the language.

use std::sync::{Arc, Mutex};
use std::{fmt, iter};

use tallyheap_workloads::lang::code::{Code, Function, Id, Literal, Node, Pattern, Unary};

#[derive(Clone)]
pub enum Value<'c> {
    Unit,
    Bool(bool),
    Int(i64),
    Text(Arc<str>),
    Tuple(Arc<[Self]>),
    List(List<'c>),
    Ref(Arc<Mutex<Self>>),
    Closure(Arc<Closure<'c>>),
    Builtin(Unary),
}

/// A value that was returned, or one that was raised.
pub type Outcome<'c> = Result<Value<'c>, Value<'c>>;

pub type List<'c> = Option<Arc<Cons<'c>>>;

pub struct Cons<'c>(Value<'c>, List<'c>);

pub struct Closure<'c> {
    pub code: &'c Code,
    pub function: &'c Function,
    pub env: List<'c>,
}

#[derive(Clone, Copy)]
pub struct Term<'c> {
    pub code: &'c Code,
    pub id: Id,
}

impl<'c> Term<'c> {
    pub fn node(self) -> &'c Node {
        &self.code.nodes[self.id]
    }

    pub fn part(self, id: Id) -> Self {
        Self { id, ..self }
    }
}

pub fn cons<'c>(head: Value<'c>, tail: List<'c>) -> List<'c> {
    Some(Arc::new(Cons(head, tail)))
}

pub fn items<'a, 'c>(list: &'a List<'c>) -> impl Iterator<Item = &'a Value<'c>> {
    iter::successors(list.as_deref(), |cell| cell.1.as_deref()).map(|cell| &cell.0)
}

impl<'c> Value<'c> {
    pub fn text(text: &str) -> Self {
        Self::Text(text.into())
    }

    /// Tests without binding, so that an arm which fails changes no reference count.
    pub fn matches(&self, pattern: &Pattern) -> bool {
        match (pattern, self) {
            (Pattern::Any | Pattern::Bind, _) | (Pattern::Literal(Literal::Unit), Self::Unit) => {
                true
            }
            (Pattern::Literal(Literal::Bool(a)), Self::Bool(b)) => a == b,
            (Pattern::Literal(Literal::Int(a)), Self::Int(b)) => a == b,
            (Pattern::Literal(Literal::Text(a)), Self::Text(b)) => **a == **b,
            (Pattern::Tuple(patterns), Self::Tuple(values)) => {
                patterns.len() == values.len()
                    && iter::zip(patterns, &**values).all(|(p, value)| value.matches(p))
            }
            (_, Self::List(list)) => list_matches(list, pattern),
            _ => false,
        }
    }

    /// Adds what `pattern`, which must match, binds to `env`.
    pub fn bind(self, pattern: &Pattern, env: List<'c>) -> List<'c> {
        match pattern {
            Pattern::Bind => cons(self, env),
            _ => self.bind_parts(pattern, env),
        }
    }

    fn bind_parts(&self, pattern: &Pattern, env: List<'c>) -> List<'c> {
        match (pattern, self) {
            (Pattern::Bind, _) => cons(self.clone(), env),
            (Pattern::Tuple(patterns), Self::Tuple(values)) => {
                iter::zip(patterns, &**values).fold(env, |env, (p, value)| value.bind_parts(p, env))
            }
            (Pattern::List(heads, rest), Self::List(list)) => {
                let (tail, env) = heads.iter().fold((list, env), |(list, env), p| {
                    let cell = list.as_ref().expect("it matches");
                    (&cell.1, cell.0.bind_parts(p, env))
                });
                Self::List(tail.clone()).bind(rest, env)
            }
            _ => env,
        }
    }

    pub fn equals(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Unit, Self::Unit) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::Ref(a), Self::Ref(b)) => Arc::ptr_eq(a, b),
            (Self::Tuple(a), Self::Tuple(b)) => {
                a.len() == b.len() && iter::zip(&**a, &**b).all(|(a, b)| a.equals(b))
            }
            (Self::List(Some(a)), Self::List(Some(b))) => {
                a.0.equals(&b.0) && Self::List(a.1.clone()).equals(&Self::List(b.1.clone()))
            }
            (Self::List(None), Self::List(None)) => true,
            _ => false,
        }
    }

    fn show(&self) -> String {
        match self {
            Self::Text(text) => format!("{text:?}"),
            _ => self.to_string(),
        }
    }
}

fn list_matches(list: &List, pattern: &Pattern) -> bool {
    match pattern {
        Pattern::Any | Pattern::Bind => true,
        Pattern::Literal(Literal::Nil) => list.is_none(),
        Pattern::List(heads, rest) => heads
            .iter()
            .try_fold(list, |list, p| Some(&list.as_ref().filter(|cell| cell.0.matches(p))?.1))
            .is_some_and(|tail| list_matches(tail, rest)),
        _ => false,
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let commas = |values: &mut dyn Iterator<Item = &Self>| {
            Vec::from_iter(values.map(Self::show)).join(", ")
        };
        match self {
            Self::Unit => f.write_str("()"),
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Text(text) => text.fmt(f),
            Self::Tuple(values) => write!(f, "({})", commas(&mut values.iter())),
            Self::List(list) => write!(f, "[{}]", commas(&mut items(list))),
            Self::Ref(_) => f.write_str("<ref>"),
            Self::Closure(_) | Self::Builtin(_) => f.write_str("<fn>"),
        }
    }
}
