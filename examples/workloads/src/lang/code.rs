//! The syntax tree. Its nodes lie in one vector, so a place in it is an index that a heap object
//! can hold, and dropping a deep tree takes no stack.

use tallyheap::{Label, Trace};

use super::error::Position;

pub type Id = usize;

/// The height up to which a tree of plain operators is evaluated by recursion.
const MAX_DIRECT_HEIGHT: u8 = 12;

/// One definition or expression at the top level.
pub struct Item {
    pub code: Code,
    pub root: Id,
    /// The globals that make up its environment, in order.
    pub uses: Vec<String>,
    /// The globals that it defines. If there are any, its value is the list of theirs.
    pub defines: Vec<String>,
}

#[derive(Default)]
pub struct Code {
    pub nodes: Vec<Node>,
}

pub struct Node {
    pub expr: Expr,
    pub at: Position,
    /// The name of the innermost named function around it.
    pub function: Option<Label>,
    /// Its height, if it is shallow and has no calls or branches, and so needs no frames.
    pub direct: Option<u8>,
}

pub enum Expr {
    Literal(Literal),
    Builtin(Unary),
    /// An index into the environment.
    Variable(usize),
    Function(Function),
    Unary(Unary, Id),
    Binary(Binary, Id, Id),
    Apply(Id, Id),
    If(Id, Id, Id),
    /// Also stands for `let` and `;`.
    Case(Id, Vec<Arm>),
    Try(Id, Vec<Arm>),
    Par(Id, Id),
}

pub type Arm = (Pattern, Id);

pub struct Function {
    pub name: Option<Label>,
    /// Whether a call binds the closure itself, before the parameter.
    pub recursive: bool,
    pub parameter: Pattern,
    pub body: Id,
    /// The indices of its free variables in the environment around it.
    pub captures: Vec<usize>,
}

pub enum Literal {
    Unit,
    Nil,
    Bool(bool),
    Int(i64),
    Text(String),
}

pub enum Pattern {
    Any,
    Bind,
    Literal(Literal),
    Tuple(Vec<Pattern>),
    /// The first items, and the rest.
    List(Vec<Pattern>, Box<Pattern>),
}

#[derive(Clone, Copy, Trace)]
pub enum Unary {
    Negate,
    Read,
    /// Makes a tuple of a list.
    Tuple,
    Not,
    Ref,
    String,
    Int,
    Size,
    Print,
    Raise,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Binary {
    Assign,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Cons,
    Concat,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Code {
    pub fn push(&mut self, expr: Expr, at: Position, function: Option<Label>) -> Id {
        let height = |id: Id| self.nodes[id].direct;
        let below = match expr {
            Expr::Literal(_) | Expr::Builtin(_) | Expr::Variable(_) | Expr::Function(_) => Some(0),
            Expr::Unary(_, a) => height(a),
            Expr::Binary(_, a, b) => height(a).zip(height(b)).map(|(a, b)| a.max(b)),
            _ => None,
        };
        let direct = below.filter(|&height| height < MAX_DIRECT_HEIGHT).map(|height| height + 1);
        self.nodes.push(Node { expr, at, function, direct });
        self.nodes.len() - 1
    }

    /// Roughly the memory that it holds outside the heap.
    pub fn bytes(&self) -> u64 {
        let texts = self.nodes.iter().map(|node| match &node.expr {
            Expr::Literal(Literal::Text(text)) => text.len(),
            _ => 0,
        });
        (self.nodes.capacity() * size_of::<Node>() + texts.sum::<usize>()) as u64
    }
}
