//! Splits source into tokens.

use std::fmt;

use super::error::{Error, Position};

const KEYWORDS: [&str; 15] = [
    "let", "rec", "in", "fn", "if", "then", "else", "case", "of", "try", "handle", "par", "true",
    "false", "_",
];
/// Each comes before its prefixes.
const SYMBOLS: [&str; 26] = [
    ";;", "=>", ":=", "::", "||", "&&", "<>", "<=", ">=", "(", ")", "[", "]", ",", ";", "|", "=",
    "<", ">", "+", "-", "*", "/", "%", "^", "!",
];

#[derive(Clone, PartialEq)]
pub enum Token<'s> {
    Digits(&'s str),
    Text(String),
    Name(&'s str),
    /// A keyword or a symbol.
    Fixed(&'static str),
    End,
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Digits(text) | Self::Name(text) | Self::Fixed(text) => write!(f, "`{text}`"),
            Self::Text(_) => f.write_str("a string"),
            Self::End => f.write_str("the end of the input"),
        }
    }
}

/// The last token is `End`, placed right after the one before it.
pub fn tokens(source: &str, line: usize) -> Result<Vec<(Token<'_>, Position)>, Error> {
    let rest = source.strip_prefix('\u{feff}').unwrap_or(source);
    let mut lexer = Lexer { rest, at: Position { line, column: 1 } };
    let (mut tokens, mut end) = (Vec::new(), lexer.at);
    loop {
        lexer.take_while(char::is_whitespace);
        let at = lexer.at;
        if lexer.eat("(*") {
            lexer.comment(at)?;
        } else if let Some(first) = lexer.rest.chars().next() {
            tokens.push((lexer.token(first)?, at));
            end = lexer.at;
        } else {
            tokens.push((Token::End, end));
            return Ok(tokens);
        }
    }
}

struct Lexer<'s> {
    rest: &'s str,
    at: Position,
}

impl<'s> Lexer<'s> {
    /// Gives `\n` for every kind of line ending.
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[if self.rest.starts_with("\r\n") { 2 } else { c.len_utf8() }..];
        if matches!(c, '\r' | '\n') {
            self.at = Position { line: self.at.line + 1, column: 1 };
            return Some('\n');
        }
        self.at.column += 1;
        Some(c)
    }

    fn eat(&mut self, symbol: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(symbol) else { return false };
        self.rest = rest;
        self.at.column += symbol.len();
        true
    }

    fn take_while(&mut self, test: impl Fn(char) -> bool) -> &'s str {
        let start = self.rest;
        while self.rest.starts_with(&test) {
            self.next();
        }
        &start[..start.len() - self.rest.len()]
    }

    fn token(&mut self, first: char) -> Result<Token<'s>, Error> {
        let at = self.at;
        if first.is_alphanumeric() || first == '_' {
            let word = self.take_while(|c| c.is_alphanumeric() || matches!(c, '_' | '\''));
            Ok(match KEYWORDS.into_iter().find(|&keyword| keyword == word) {
                Some(keyword) => Token::Fixed(keyword),
                None if first.is_ascii_digit() => Token::Digits(word),
                None => Token::Name(word),
            })
        } else if self.eat("\"") {
            self.text(at).map(Token::Text)
        } else {
            let symbol = SYMBOLS.into_iter().find(|symbol| self.eat(symbol)).map(Token::Fixed);
            symbol.ok_or_else(|| Error::syntax(at, format!("unexpected character {first:?}")))
        }
    }

    fn comment(&mut self, at: Position) -> Result<(), Error> {
        let mut depth = 1usize;
        while depth > 0 {
            if self.eat("(*") {
                depth += 1;
            } else if self.eat("*)") {
                depth -= 1;
            } else if self.next().is_none() {
                let message = "this comment is never closed".into();
                return Err(Error::Syntax { at, message, unfinished: true });
            }
        }
        Ok(())
    }

    fn text(&mut self, start: Position) -> Result<String, Error> {
        let mut text = String::new();
        loop {
            let at = self.at;
            text.push(match self.next() {
                None | Some('\n') => {
                    return Err(Error::syntax(start, "this string is not closed on its line"));
                }
                Some('"') => return Ok(text),
                Some('\\') => match self.next() {
                    Some('n') => '\n',
                    Some('t') => '\t',
                    Some(c @ ('"' | '\\')) => c,
                    _ => return Err(Error::syntax(at, r#"the escapes are \n, \t, \" and \\"#)),
                },
                Some(c) => c,
            });
        }
    }
}
