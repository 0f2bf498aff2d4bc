//! Builds code from tokens, by recursive descent.

use std::collections::HashSet;
use std::mem;

use tallyheap::Label;

use super::code::{Arm, Binary, Code, Expr, Function, Id, Item, Literal, Pattern, Unary};
use super::error::{Error, Position};
use super::lexer::{Token, tokens};
use super::names::Scope;

/// Bounds the recursion of the parser, and of matching a pattern.
const MAX_NESTING: usize = 200;

type Parsed<T> = Result<T, Error>;

/// Parses `source`, which starts at `line`. `global` says which names are defined already.
pub fn parse(source: &str, line: usize, global: &dyn Fn(&str) -> bool) -> Parsed<Vec<Item>> {
    let mut parser = Parser {
        tokens: tokens(source, line)?,
        next: 0,
        nesting: 0,
        code: Code::default(),
        scope: Scope::default(),
        outer: Vec::new(),
        global,
        defined: HashSet::new(),
    };
    let mut items = Vec::new();
    loop {
        while parser.eat(";;") {}
        if *parser.peek() == Token::End {
            return Ok(items);
        }
        items.push(parser.item()?);
    }
}

struct Parser<'s> {
    tokens: Vec<(Token<'s>, Position)>,
    next: usize,
    nesting: usize,
    code: Code,
    scope: Scope<'s>,
    outer: Vec<Scope<'s>>,
    global: &'s dyn Fn(&str) -> bool,
    defined: HashSet<&'s str>,
}

enum Infix {
    Or,
    And,
    Strict(Binary),
}

/// An operator's precedence and meaning.
fn infix(token: &Token) -> Option<(u8, Infix)> {
    let Token::Fixed(symbol) = *token else { return None };
    let (level, operator) = match symbol {
        ":=" => (0, Binary::Assign),
        "||" => return Some((1, Infix::Or)),
        "&&" => return Some((2, Infix::And)),
        "=" => (3, Binary::Equal),
        "<>" => (3, Binary::Unequal),
        "<" => (3, Binary::Less),
        "<=" => (3, Binary::AtMost),
        ">" => (3, Binary::Greater),
        ">=" => (3, Binary::AtLeast),
        "::" => (4, Binary::Cons),
        "^" => (5, Binary::Concat),
        "+" => (5, Binary::Add),
        "-" => (5, Binary::Subtract),
        "*" => (6, Binary::Multiply),
        "/" => (6, Binary::Divide),
        "%" => (6, Binary::Remainder),
        _ => return None,
    };
    Some((level, Infix::Strict(operator)))
}

fn builtin(name: &str) -> Option<Unary> {
    Some(match name {
        "not" => Unary::Not,
        "ref" => Unary::Ref,
        "string" => Unary::String,
        "int" => Unary::Int,
        "size" => Unary::Size,
        "print" => Unary::Print,
        "raise" => Unary::Raise,
        _ => return None,
    })
}

impl<'s> Parser<'s> {
    fn peek(&self) -> &Token<'s> {
        &self.tokens[self.next].0
    }

    fn at(&self) -> Position {
        self.tokens[self.next].1
    }

    fn eat(&mut self, fixed: &'static str) -> bool {
        let found = *self.peek() == Token::Fixed(fixed);
        self.next += usize::from(found);
        found
    }

    fn expect(&mut self, fixed: &'static str) -> Parsed<()> {
        if self.eat(fixed) { Ok(()) } else { Err(self.expected(&format!("`{fixed}`"))) }
    }

    fn expected(&self, what: &str) -> Error {
        let message = format!("expected {what}, found {}", self.peek());
        Error::Syntax { at: self.at(), message, unfinished: *self.peek() == Token::End }
    }

    /// Every cycle of calls in the parser passes through here.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.nesting == MAX_NESTING {
            return Err(Error::syntax(self.at(), format!("nested more than {MAX_NESTING} deep")));
        }
        self.nesting += 1;
        let result = parse(self);
        self.nesting -= 1;
        result
    }

    fn commas<T>(
        &mut self,
        close: &'static str,
        item: impl Fn(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        if !self.eat(close) {
            items.push(item(self)?);
            while self.eat(",") {
                items.push(item(self)?);
            }
            self.expect(close)?;
        }
        Ok(items)
    }

    fn push(&mut self, expr: Expr, at: Position) -> Id {
        self.code.push(expr, at, self.scope.function)
    }

    fn push_list(&mut self, items: Vec<Id>, at: Position) -> Id {
        let nil = self.push(Expr::Literal(Literal::Nil), at);
        items.into_iter().rfold(nil, |tail, id| self.push(Expr::Binary(Binary::Cons, id, tail), at))
    }

    fn item(&mut self) -> Parsed<Item> {
        let at = self.at();
        let mut defines = Vec::new();
        let root = if self.eat("let") {
            let (pattern, value) = self.binding()?;
            let body = if self.eat("in") {
                self.sequence()?
            } else if self.scope.locals.is_empty() {
                self.push(Expr::Literal(Literal::Unit), at)
            } else {
                defines = mem::take(&mut self.scope.locals);
                let values = (0..defines.len()).rev().map(|i| self.push(Expr::Variable(i), at));
                let values = values.collect();
                self.push_list(values, at)
            };
            self.push(Expr::Case(value, vec![(pattern, body)]), at)
        } else {
            self.sequence()?
        };
        if !matches!(self.peek(), Token::End | Token::Fixed(";;" | "let")) {
            return Err(self.expected("`;;` or `let`"));
        }
        self.defined.extend(&defines);
        let owned = |names: Vec<&str>| names.into_iter().map(str::to_owned).collect();
        let uses = owned(mem::take(&mut self.scope).captures);
        Ok(Item { code: mem::take(&mut self.code), root, uses, defines: owned(defines) })
    }

    /// What follows `let`. It leaves the new names in scope.
    fn binding(&mut self) -> Parsed<Arm> {
        let recursive = self.eat("rec");
        if let Token::Name(name) = *self.peek()
            && (recursive || !matches!(self.tokens[self.next + 1].0, Token::Fixed("::")))
        {
            self.next += 1;
            let value = if !self.eat("=") {
                self.function(Some(name), recursive, "=")?
            } else if self.eat("fn") {
                self.function(Some(name), recursive, "=>")?
            } else if recursive {
                return Err(self.expected("`fn`, because `let rec` defines a function"));
            } else {
                self.sequence()?
            };
            self.scope.locals.push(name);
            return Ok((Pattern::Bind, value));
        }
        if recursive {
            return Err(self.expected("a function's name"));
        }
        let outside = self.scope.locals.len();
        let pattern = self.pattern()?;
        let names = self.scope.locals.split_off(outside);
        self.expect("=")?;
        let value = self.sequence()?;
        self.scope.locals.extend(names);
        Ok((pattern, value))
    }

    /// Parameters, `arrow` and a body. Each parameter makes a function of its own.
    fn function(
        &mut self,
        name: Option<&'s str>,
        recursive: bool,
        arrow: &'static str,
    ) -> Parsed<Id> {
        let at = self.at();
        let function = name.map(Label::new).or(self.scope.function);
        let locals = name.filter(|_| recursive).into_iter().collect();
        let inner = Scope { function, locals, captures: Vec::new() };
        self.outer.push(mem::replace(&mut self.scope, inner));
        let parameter = self.simple_pattern()?;
        let body = match self.eat(arrow) {
            true => self.sequence()?,
            false => self.nested(|this| this.function(name, false, arrow))?,
        };
        let inner = mem::replace(&mut self.scope, self.outer.pop().expect("it was pushed above"));
        let captures = inner.captures.into_iter().map(|name| self.scope.index(name)).collect();
        let function =
            Function { name: name.map(Label::new), recursive, parameter, body, captures };
        Ok(self.push(Expr::Function(function), at))
    }

    fn sequence(&mut self) -> Parsed<Id> {
        let (mut earlier, mut last) = (Vec::new(), self.operators(0)?);
        while self.eat(";") {
            earlier.push(mem::replace(&mut last, self.operators(0)?));
        }
        Ok(earlier.into_iter().rfold(last, |rest, first| {
            self.push(Expr::Case(first, vec![(Pattern::Any, rest)]), self.code.nodes[first].at)
        }))
    }

    fn operators(&mut self, lowest: u8) -> Parsed<Id> {
        let mut left = self.nested(Self::operand)?;
        while let Some((level, operator)) = infix(self.peek())
            && level >= lowest
        {
            let at = self.at();
            self.next += 1;
            let leftward = !matches!(operator, Infix::Strict(Binary::Cons | Binary::Assign));
            let right = self.nested(|this| this.operators(level + u8::from(leftward)))?;
            let mut constant = |value| self.push(Expr::Literal(Literal::Bool(value)), at);
            let expr = match operator {
                Infix::Or => Expr::If(left, constant(true), right),
                Infix::And => Expr::If(left, right, constant(false)),
                Infix::Strict(operator) => Expr::Binary(operator, left, right),
            };
            left = self.push(expr, at);
        }
        Ok(left)
    }

    fn operand(&mut self) -> Parsed<Id> {
        let at = self.at();
        let expr = if self.eat("let") {
            let outside = self.scope.locals.len();
            let (pattern, value) = self.binding()?;
            self.expect("in")?;
            let body = self.sequence()?;
            self.scope.locals.truncate(outside);
            Expr::Case(value, vec![(pattern, body)])
        } else if self.eat("fn") {
            return self.function(None, false, "=>");
        } else if self.eat("if") {
            let condition = self.sequence()?;
            self.expect("then")?;
            let yes = self.operators(0)?;
            self.expect("else")?;
            Expr::If(condition, yes, self.operators(0)?)
        } else if self.eat("case") {
            Expr::Case(self.sequence()?, self.arms("of")?)
        } else if self.eat("try") {
            Expr::Try(self.sequence()?, self.arms("handle")?)
        } else if self.eat("-") {
            Expr::Unary(Unary::Negate, self.nested(Self::operand)?)
        } else {
            let mut function = self.atom()?.ok_or_else(|| self.expected("an expression"))?;
            while let Some(argument) = self.atom()? {
                function = self.push(Expr::Apply(function, argument), at);
            }
            return Ok(function);
        };
        Ok(self.push(expr, at))
    }

    fn arms(&mut self, keyword: &'static str) -> Parsed<Vec<Arm>> {
        self.expect(keyword)?;
        self.eat("|");
        let (mut arms, outside) = (Vec::new(), self.scope.locals.len());
        while arms.is_empty() || self.eat("|") {
            let pattern = self.pattern()?;
            self.expect("=>")?;
            arms.push((pattern, self.sequence()?));
            self.scope.locals.truncate(outside);
        }
        Ok(arms)
    }

    fn atom(&mut self) -> Parsed<Option<Id>> {
        let at = self.at();
        let expr = if let Some(literal) = self.literal()? {
            Expr::Literal(literal)
        } else if let Token::Name(name) = *self.peek() {
            self.next += 1;
            self.variable(name, at)?
        } else if self.eat("!") {
            let cell = self.nested(Self::atom)?.ok_or_else(|| self.expected("a ref"))?;
            Expr::Unary(Unary::Read, cell)
        } else if self.eat("par") {
            self.expect("(")?;
            match self.commas(")", Self::sequence)?[..] {
                [first, second] => Expr::Par(first, second),
                _ => return Err(Error::syntax(at, "`par` takes two expressions")),
            }
        } else if self.eat("[") {
            let items = self.commas("]", Self::sequence)?;
            return Ok(Some(self.push_list(items, at)));
        } else if self.eat("(") {
            let items = self.commas(")", Self::sequence)?;
            match items[..] {
                [] => Expr::Literal(Literal::Unit),
                [only] => return Ok(Some(only)),
                _ => Expr::Unary(Unary::Tuple, self.push_list(items, at)),
            }
        } else {
            return Ok(None);
        };
        Ok(Some(self.push(expr, at)))
    }

    fn variable(&mut self, name: &'s str, at: Position) -> Parsed<Expr> {
        let local = self.scope.binds(name) || self.outer.iter().any(|scope| scope.binds(name));
        if local || self.defined.contains(name) || (self.global)(name) {
            return Ok(Expr::Variable(self.scope.index(name)));
        }
        let unknown = || Error::syntax(at, format!("`{name}` is not defined"));
        builtin(name).map(Expr::Builtin).ok_or_else(unknown)
    }

    fn literal(&mut self) -> Parsed<Option<Literal>> {
        let literal = match self.peek() {
            Token::Digits(digits) => {
                Literal::Int(digits.replace('_', "").parse().map_err(|_| {
                    Error::syntax(self.at(), format!("`{digits}` is not a 64-bit integer"))
                })?)
            }
            Token::Text(text) => Literal::Text(text.clone()),
            Token::Fixed(word @ ("true" | "false")) => Literal::Bool(*word == "true"),
            _ => return Ok(None),
        };
        self.next += 1;
        Ok(Some(literal))
    }

    /// Brings the pattern's names into scope, in the order in which a match binds them.
    fn pattern(&mut self) -> Parsed<Pattern> {
        let (mut heads, mut last) = (Vec::new(), self.nested(Self::simple_pattern)?);
        while self.eat("::") {
            heads.push(mem::replace(&mut last, self.nested(Self::simple_pattern)?));
        }
        Ok(if heads.is_empty() { last } else { Pattern::List(heads, Box::new(last)) })
    }

    fn simple_pattern(&mut self) -> Parsed<Pattern> {
        Ok(if let Some(literal) = self.literal()? {
            Pattern::Literal(literal)
        } else if let Token::Name(name) = *self.peek() {
            self.next += 1;
            self.scope.locals.push(name);
            Pattern::Bind
        } else if self.eat("_") {
            Pattern::Any
        } else if self.eat("[") {
            Pattern::List(
                self.commas("]", Self::pattern)?,
                Box::new(Pattern::Literal(Literal::Nil)),
            )
        } else if self.eat("(") {
            let mut items = self.commas(")", Self::pattern)?;
            match items.len() {
                0 => Pattern::Literal(Literal::Unit),
                1 => items.remove(0),
                _ => Pattern::Tuple(items),
            }
        } else {
            return Err(self.expected("a pattern"));
        })
    }
}
