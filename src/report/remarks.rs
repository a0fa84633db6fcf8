//! Remarks, with names in place of handles.

use std::fmt;

use serde::Serialize;

use crate::ir::{Module, Place};
use crate::pipeline::Remark;

#[derive(Serialize, PartialEq, Eq, Hash)]
pub(crate) struct RemarkRecord {
    pub pass: &'static str,
    pub code: &'static str,
    /// The method that was being compiled.
    pub method: String,
    /// The method in which the instruction was written.
    pub origin: String,
    pub line: Option<u32>,
    pub il_offset: Option<u32>,
    pub message: String,
}

impl RemarkRecord {
    /// The records of `remarks`, each once, although a repeated pass may have said the same again.
    pub fn all(remarks: &[Remark], module: &Module) -> Vec<Self> {
        let record = |remark: &Remark| Self {
            pass: remark.pass,
            code: remark.code,
            method: module.name(remark.function).to_owned(),
            origin: module.name(remark.position.function).to_owned(),
            line: if let Place::Line(line) = remark.position.place { Some(line) } else { None },
            il_offset: if let Place::Offset(offset) = remark.position.place { Some(offset) } else { None },
            message: remark.message.clone(),
        };
        remarks.iter().map(record).collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }
}

impl fmt::Display for RemarkRecord {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.origin)?;
        self.line.map_or(Ok(()), |line| write!(f, " line {line}"))?;
        self.il_offset.map_or(Ok(()), |offset| write!(f, " IL_{offset:04x}"))?;
        if self.origin != self.method {
            write!(f, " (in {})", self.method)?;
        }
        write!(f, ": {}[{}]: {}", self.pass, self.code, self.message)
    }
}
