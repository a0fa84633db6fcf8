//! Splits IR text into tokens, and spells names so that they come back as one.

use std::fmt::Write;

use logos::Logos;

/// The kinds of token. A name after a sigil may be quoted.
#[derive(Clone, Copy, Debug, PartialEq, Logos)]
#[logos(skip r"[ \t\r\n\u{a0}]+")]
#[logos(skip(r";[^\n]*", allow_greedy = true))]
pub(super) enum Kind {
    #[regex(r"[\p{L}_][\p{L}0-9_]*(\[\])*")]
    Word,
    #[regex(r#""([^"\\\n]|\\.)*""#)]
    Quoted,
    #[regex(r"-?[0-9]+L?|-?0x[0-9a-fA-F]+L?")]
    Integer,
    #[regex(r"-?[0-9]+(\.[0-9]+([eE][-+]?[0-9]+)?|[eE][-+]?[0-9]+)f?")]
    Float,
    #[regex(r"%[\p{L}0-9_]+")]
    Value,
    #[regex(r"&[\p{L}0-9_]+")]
    Slot,
    #[regex(r"[(){}\[\],:=.@$#]|->")]
    Punctuation,
}

/// A name as a word if it is one, else in quotes.
pub(super) fn spell(name: &str) -> String {
    let mut lexer = Kind::lexer(name);
    let is_word = lexer.next() == Some(Ok(Kind::Word)) && lexer.span() == (0..name.len());
    if is_word && name.parse::<crate::ir::Scalar>().is_err() && name != "any" {
        name.to_owned()
    } else {
        quote(name.encode_utf16())
    }
}

/// UTF-16 units as a quoted string. Control characters and lone surrogates become `\u{…}`.
pub(super) fn quote(units: impl Iterator<Item = u16>) -> String {
    let mut text = String::from('"');
    for decoded in char::decode_utf16(units) {
        let code = decoded.clone().map_or_else(|lone| lone.unpaired_surrogate().into(), u32::from);
        match decoded {
            Ok(c @ ('"' | '\\')) => text.extend(['\\', c]),
            Ok('\n') => text.push_str("\\n"),
            Ok(c) if !c.is_control() => text.push(c),
            _ => write!(text, "\\u{{{code:x}}}").expect("writing to a string cannot fail"),
        }
    }
    text + "\""
}

/// The units of a quoted string, or `None` if it has a bad escape.
pub(super) fn unquote(token: &str) -> Option<Vec<u16>> {
    let mut units = Vec::new();
    let mut rest = &token[1..token.len() - 1];
    while let Some((plain, escape)) = rest.split_once('\\') {
        units.extend(plain.encode_utf16());
        let (code, after) = match escape.split_at_checked(1)? {
            ("n", after) => (0x0a, after),
            ("t", after) => (0x09, after),
            ("\"", after) => (0x22, after),
            ("\\", after) => (0x5c, after),
            ("u", after) => {
                let (digits, after) = after.strip_prefix('{')?.split_once('}')?;
                (u32::from_str_radix(digits, 16).ok()?, after)
            }
            _ => return None,
        };
        match u16::try_from(code) {
            Ok(unit) => units.push(unit),
            Err(_) => units.extend_from_slice(char::from_u32(code)?.encode_utf16(&mut [0; 2])),
        }
        rest = after;
    }
    units.extend(rest.encode_utf16());
    Some(units)
}
