//! Reads what .NET writes under `DOTNET_JitDisasm` and `DOTNET_JitDisasmWithCodeBytes=1`.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::Listing;
use crate::error::Result;
use crate::ir::{self, Edge, FuncId, Handle, Terminator, Type};
use crate::machine::erratum::BOUNDARY;
use crate::machine::{Block, Function, Inst, Item, Jump, Label, Model, Pad, Purpose};
use crate::source::Source;

const HEADER: &str = "; Assembly listing for method ";
const NO_BYTES: &str = "it has no code bytes; run .NET with DOTNET_JitDisasmWithCodeBytes=1";

/// One compilation of a method.
#[derive(Default)]
struct Text<'a> {
    /// Each instruction or run of padding, with its text.
    lines: Vec<(Vec<u8>, &'a str)>,
    /// The index of the line that each label stands before.
    labels: FxHashMap<&'a str, usize>,
    /// The targets of its jump tables.
    cases: Vec<&'a str>,
}

/// Of a method's listings the last with the highest rank counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Unreadable,
    Unoptimized,
    /// It starts in the middle of a loop.
    OnStackReplacement,
    Optimized,
}

pub(super) fn parse(source: &Source, model: &Model) -> Result<Listing> {
    let (mut methods, mut total, mut garbled) = (IndexMap::new(), 0, 0);
    for section in source.text.split(HEADER).skip(1) {
        let (title, body) = section.split_once('\n').unwrap_or((section, ""));
        let (name, tier) = title.trim().rsplit_once(" (").unwrap_or((title.trim(), ""));
        let text = read_text(body);
        let rank = match text {
            Err(_) => Rank::Unreadable,
            _ if !body.lines().any(|line| line.trim() == "; optimized code") => Rank::Unoptimized,
            _ if tier.contains("OSR") => Rank::OnStackReplacement,
            _ => Rank::Optimized,
        };
        (total, garbled) = (total + 1, garbled + usize::from(text.is_err()));
        if methods.get(name).is_none_or(|&(best, _)| rank >= best) {
            methods.insert(name, (rank, text));
        }
    }
    if methods.is_empty() {
        return Err(source.error(
            0..0,
            format!("this is no listing of RyuJIT's: no line starts with `{}`", HEADER.trim()),
        ));
    }
    if methods.values().all(|(_, text)| text.as_ref().is_err_and(|&reason| reason == NO_BYTES)) {
        let start = source.text.find(HEADER).unwrap_or(0);
        return Err(source.error(start..start + HEADER.len(), NO_BYTES));
    }
    let (mut listing, count) = (Listing::new(true), methods.len());
    let unoptimized = methods.values().filter(|(rank, _)| *rank == Rank::Unoptimized).count();
    listing.notes.push(format!(
        "{}: took the last optimized listing of each of {count} method(s), from {total} listing(s); \
         {unoptimized} method(s) were never optimized, and {garbled} listing(s) could not be read",
        source.name
    ));
    for (name, (_, text)) in methods {
        let id = listing.declare(name);
        match text {
            Ok(text) => listing.functions.push(text.function(id, model)),
            Err(reason) => listing.module.decls_mut().functions[id].refusal = Some(reason.to_owned()),
        }
    }
    Ok(listing)
}

fn decode(bytes: &[u8]) -> Instruction {
    Decoder::new(64, bytes, DecoderOptions::NONE).decode()
}

/// Threads that compile at the same time write into each other's listings, so every offset and size is checked.
fn read_text(body: &str) -> Result<Text<'_>, &'static str> {
    const GARBLED: &str = "its listing is garbled or cut short";
    let (mut text, mut size, mut lacks_bytes) = (Text::default(), 0, false);
    for line in body.lines().map(str::trim) {
        let (first, rest) =
            line.split_once(char::is_whitespace).map_or((line, ""), |(first, rest)| (first, rest.trim()));
        if let Some(total) = line.strip_prefix("; Total bytes of code ") {
            let total = total
                .split(|letter: char| !letter.is_ascii_digit())
                .next()
                .and_then(|digits| digits.parse().ok());
            return if total == Some(size) && size > 0 {
                Ok(text)
            } else {
                Err(if size == 0 && lacks_bytes { NO_BYTES } else { GARBLED })
            };
        } else if let Some(label) = first.strip_suffix(':').filter(|label| label.starts_with("G_M")) {
            let offset = rest
                .split_once("offset=0x")
                .and_then(|(_, digits)| usize::from_str_radix(digits.split_whitespace().next()?, 16).ok());
            // An offset may be from before the JIT shortened a jump.
            if offset.is_some_and(|offset| offset < size)
                || text.labels.insert(label, text.lines.len()).is_some()
            {
                return Err(GARBLED);
            }
        } else if let Some((_, label)) = line.split_once("; case ") {
            text.cases.push(label.trim());
        } else if let Some(bytes) =
            hex::decode(first).ok().filter(|bytes| !bytes.is_empty() && first == first.to_uppercase())
        {
            let inst = decode(&bytes);
            if !rest.starts_with("align")
                && (inst.is_invalid() || inst.len() != bytes.len())
                && bytes != [LOCK]
            {
                return Err(GARBLED);
            }
            size += bytes.len();
            // `lock` has a line of its own.
            let lock = text.lines.pop_if(|(previous, _)| *previous == [LOCK]).map(|(lock, _)| lock);
            text.lines.push(([lock.unwrap_or_default(), bytes].concat(), rest));
        } else {
            lacks_bytes |= matches!(first, "ret" | "jmp" | "call");
        }
    }
    Err(if size == 0 && lacks_bytes { NO_BYTES } else { GARBLED })
}

const LOCK: u8 = 0xf0;

impl Text<'_> {
    /// The line that a line jumps to, if it is a jump within the method.
    fn target_of(&self, (bytes, text): &(Vec<u8>, &str)) -> Option<usize> {
        let is_jump = matches!(
            decode(bytes).flow_control(),
            FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch
        );
        text.split_whitespace().find_map(|word| self.labels.get(word).copied()).filter(|_| is_jump)
    }

    fn function(&self, id: FuncId, model: &Model) -> Function {
        let cases: Vec<usize> =
            self.cases.iter().filter_map(|label| self.labels.get(label).copied()).collect();
        let ends_block = |line: &(Vec<u8>, &str)| {
            !matches!(
                decode(&line.0).flow_control(),
                FlowControl::Next | FlowControl::Call | FlowControl::IndirectCall
            )
        };
        let mut starts: Vec<usize> =
            (1..self.lines.len()).filter(|&at| ends_block(&self.lines[at - 1])).collect();
        starts.extend(
            self.lines.iter().filter_map(|line| self.target_of(line)).chain(cases.iter().copied()).chain([0]),
        );
        starts.sort_unstable();
        starts.dedup();
        let block_at = |line: usize| starts.partition_point(|&start| start < line);
        // The analyses work on IR, so the control flow is rebuilt as a function without instructions.
        let mut shape = ir::Function::new(id, &[Type::I32]);
        let nodes: Vec<ir::Block> = (0..=starts.len()).map(|_| shape.add_block()).collect();
        let (entry, unknown) = (shape.entry(), shape.params(shape.entry())[0]);
        *shape.terminator_mut(entry) = Terminator::jump(nodes[0]);
        let mut blocks = Vec::new();
        for (index, &start) in starts.iter().enumerate() {
            let lines = &self.lines[start..starts.get(index + 1).copied().unwrap_or(self.lines.len())];
            let (last, next) =
                (lines.last().map(|line| decode(&line.0)).unwrap_or_default(), nodes[index + 1]);
            let target = lines.last().and_then(|line| self.target_of(line)).map(|line| nodes[block_at(line)]);
            let is_table_jump = last.op0_register().is_gpr()
                && !cases.is_empty()
                && !lines.last().is_some_and(|line| line.1.contains("tail"));
            *shape.terminator_mut(nodes[index]) = match (last.flow_control(), target) {
                (FlowControl::ConditionalBranch, Some(target)) => Terminator::branch(unknown, target, next),
                (_, Some(target)) => Terminator::jump(target),
                (FlowControl::IndirectBranch, _) if is_table_jump => {
                    let mut edges = cases.iter().map(|&line| Edge::from(nodes[block_at(line)]));
                    let default = edges.next_back().expect("there is a case");
                    Terminator::switch(unknown, edges, default)
                }
                (FlowControl::Return | FlowControl::IndirectBranch | FlowControl::UnconditionalBranch, _) => {
                    Terminator::ret(&[])
                }
                _ if last.mnemonic() == Mnemonic::Int3 => Terminator::unreachable(),
                _ => Terminator::jump(next),
            };
            let (label, item) = (Label::new(index), |line: &(Vec<u8>, &str)| match self.target_of(line) {
                Some(target) => {
                    let is_short = line.0.len() == Jump::SHORT_SIZE as usize;
                    Item::Jump(Jump {
                        is_short,
                        ..Jump::new(decode(&line.0).condition_code(), Label::new(block_at(target)))
                    })
                }
                None if line.1.starts_with("align") => Item::Pad(Pad::reserve(
                    Purpose::Loop { top: Label::new(index), bottom: Label::new(index) },
                    line.0.len() as u32,
                )),
                None => Item::Inst(Inst::described(
                    &line.0,
                    &line.1.split_whitespace().collect::<Vec<_>>().join(" "),
                )),
            });
            blocks.push(Block { label, weight: 0.0, items: lines.iter().map(item).collect() });
        }
        // A listing may end without a return.
        *shape.terminator_mut(nodes[starts.len()]) = Terminator::ret(&[]);
        let weights = model.weights(&shape);
        blocks.iter_mut().zip(nodes).for_each(|(block, node)| block.weight = weights.get(node));
        Function { alignment: BOUNDARY, ..Function::of_blocks(id, blocks) }
    }
}
