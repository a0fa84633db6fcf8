//! A cursor over tokens, with the small pieces of grammar that declarations and bodies share.

use std::ops::Range;
use std::str::FromStr;

use logos::Logos;
use rustc_hash::FxHashMap;

use super::lexer::{Kind, unquote};
use super::{Parsed, fail};
use crate::ir::Type;
use crate::suggest::did_you_mean;

#[derive(Clone, Debug)]
pub(super) struct Token {
    pub kind: Kind,
    pub span: Range<usize>,
    pub line: u32,
}

/// A name with the place where it was written.
#[derive(Clone)]
pub(super) struct Name {
    pub text: String,
    pub span: Range<usize>,
}

/// The things of one sort that have names.
pub(super) struct Scope<T> {
    sort: &'static str,
    pub entries: FxHashMap<String, T>,
}

impl<T: Copy> Scope<T> {
    pub fn new(sort: &'static str) -> Self {
        Self { sort, entries: FxHashMap::default() }
    }

    pub fn define(&mut self, name: &Name, value: T) -> Parsed<()> {
        match self.entries.insert(name.text.clone(), value) {
            Some(_) => fail(name.span.clone(), format!("the {} `{}` is defined twice", self.sort, name.text)),
            None => Ok(()),
        }
    }

    pub fn find(&self, name: &Name) -> Parsed<T> {
        if let Some(&found) = self.entries.get(&name.text) {
            return Ok(found);
        }
        let hint = did_you_mean(&name.text, self.entries.keys());
        fail(name.span.clone(), format!("unknown {} `{}`{hint}", self.sort, name.text))
    }
}

pub(super) struct Tokens<'a> {
    source: &'a str,
    tokens: Vec<Token>,
    /// The index of the next token. Setting it goes back or ahead.
    pub at: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(source: &'a str) -> Parsed<Self> {
        let (mut tokens, mut line, mut counted) = (Vec::new(), 1, 0);
        for (kind, span) in Kind::lexer(source).spanned() {
            let Ok(kind) = kind else {
                let unclosed = source[span.start..].starts_with('"');
                return fail(
                    span,
                    if unclosed { "this string is not closed" } else { "unexpected character" },
                );
            };
            line += source[counted..span.start].matches('\n').count() as u32;
            counted = span.start;
            tokens.push(Token { kind, span, line });
        }
        Ok(Self { source, tokens, at: 0 })
    }

    pub fn is_done(&self) -> bool {
        self.at >= self.tokens.len()
    }

    pub fn kind(&self) -> Option<Kind> {
        self.tokens.get(self.at).map(|token| token.kind)
    }

    /// The text of the next token; empty at the end.
    pub fn peek(&self) -> &'a str {
        self.peek_at(0)
    }

    pub fn peek_at(&self, ahead: usize) -> &'a str {
        self.tokens.get(self.at + ahead).map_or("", |token| &self.source[token.span.clone()])
    }

    pub fn span(&self) -> Range<usize> {
        self.tokens.get(self.at).or(self.tokens.last()).map_or(0..0, |token| token.span.clone())
    }

    /// From the token at `start` to the last one taken.
    pub fn span_from(&self, start: usize) -> Range<usize> {
        self.tokens[start].span.start..self.tokens[self.at.max(start + 1) - 1].span.end
    }

    pub fn line(&self) -> u32 {
        self.tokens.get(self.at).map_or(0, |token| token.line)
    }

    /// Whether the next token is on the line of the last one.
    pub fn line_goes_on(&self) -> bool {
        self.at > 0 && self.line() == self.tokens[self.at - 1].line
    }

    pub fn skip_line(&mut self) {
        self.at += 1;
        while self.line_goes_on() && self.peek() != "}" {
            self.at += 1;
        }
    }

    pub fn expected<T>(&self, what: &str) -> Parsed<T> {
        let found =
            if self.is_done() { "the end of the file".to_owned() } else { format!("`{}`", self.peek()) };
        fail(self.span(), format!("expected {what}, found {found}"))
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let matches = self.peek() == text;
        self.at += usize::from(matches);
        matches
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { self.expected(&format!("`{text}`")) }
    }

    pub fn take(&mut self, kind: Kind, what: &str) -> Parsed<&'a str> {
        if self.kind() != Some(kind) {
            return self.expected(what);
        }
        self.at += 1;
        Ok(&self.source[self.tokens[self.at - 1].span.clone()])
    }

    /// A word that spells a `T`.
    pub fn keyword<T: FromStr>(&mut self, what: &str) -> Parsed<T> {
        let Ok(value) = self.peek().parse() else { return self.expected(what) };
        self.at += 1;
        Ok(value)
    }

    pub fn value_type(&mut self) -> Parsed<Type> {
        self.keyword("a type: i32, i64, f32, f64, ref or byref")
    }

    pub fn string(&mut self) -> Parsed<Vec<u16>> {
        let span = self.span();
        unquote(self.take(Kind::Quoted, "a string")?)
            .map_or_else(|| fail(span, "unknown escape in this string"), Ok)
    }

    /// A word or a quoted name.
    pub fn name(&mut self) -> Parsed<Name> {
        let span = self.span();
        let text = match self.kind() {
            Some(Kind::Quoted) => String::from_utf16_lossy(&self.string()?),
            _ => self.take(Kind::Word, "a name")?.to_owned(),
        };
        Ok(Name { text, span })
    }

    pub fn name_after(&mut self, sigil: &str) -> Parsed<Name> {
        self.expect(sigil)?;
        self.name()
    }

    /// A value's or a slot's name, without its sigil.
    pub fn local(&mut self, kind: Kind) -> Parsed<Name> {
        let span = self.span();
        let what = if kind == Kind::Slot { "a slot such as `&x`" } else { "a value such as `%x`" };
        Ok(Name { text: self.take(kind, what)?[1..].to_owned(), span })
    }

    /// An integer that fits 64 bits, signed or not, and whether it has the suffix `L`.
    pub fn integer(&mut self) -> Parsed<(i128, bool)> {
        let span = self.span();
        let text = self.take(Kind::Integer, "an integer")?;
        let digits = text.trim_end_matches('L').trim_start_matches('-');
        let magnitude =
            digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16));
        match magnitude.map(i128::from) {
            Ok(magnitude) if !text.starts_with('-') => Ok((magnitude, text.ends_with('L'))),
            Ok(magnitude) if magnitude <= 1 << 63 => Ok((-magnitude, text.ends_with('L'))),
            _ => fail(span, "this integer does not fit in 64 bits"),
        }
    }

    pub fn count(&mut self) -> Parsed<u32> {
        let span = self.span();
        u32::try_from(self.integer()?.0).or_else(|_| fail(span, "expected a count that fits in 32 bits"))
    }

    pub fn large_count(&mut self) -> Parsed<u64> {
        let span = self.span();
        u64::try_from(self.integer()?.0).or_else(|_| fail(span, "expected a count"))
    }

    /// Items up to `close`, with commas or line ends between them. The opening bracket has been taken.
    pub fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") && self.peek() != close && (self.line_goes_on() || self.is_done()) {
                return self.expected(&format!("`,` or `{close}`"));
            }
        }
        Ok(items)
    }

    /// `-> i32`, `-> (i32, ref)`, or nothing.
    pub fn result_types(&mut self) -> Parsed<Vec<Type>> {
        if !self.eat("->") {
            Ok(Vec::new())
        } else if self.eat("(") {
            self.list(")", Self::value_type)
        } else {
            Ok(vec![self.value_type()?])
        }
    }
}
