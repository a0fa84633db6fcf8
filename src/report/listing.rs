//! Disassembly with offsets, bytes, weights and costs.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use iced_x86::{Formatter, Instruction, IntelFormatter, OpKind, SymbolResolver, SymbolResult};
use rustc_hash::FxHashMap;

use super::MethodFilter;
use super::scores::{MethodScore, scored_parts};
use crate::build::Build;
use crate::emit::MethodCode;
use crate::error::Result;
use crate::ir::Declarations;
use crate::machine::Symbol;
use crate::score::Scored;

/// The most UTF-16 units of a literal that are shown.
const MAX_LITERAL: usize = 24;

pub(crate) fn listing(build: &Build, filter: &MethodFilter) -> Result<String> {
    let shown =
        build.emitted.image.methods.iter().enumerate().filter(|(_, method)| filter.shows(&method.name));
    Ok(shown.map(|(index, _)| method_listing(build, index)).collect::<Result<Vec<_>>>()?.join("\n"))
}

fn method_listing(build: &Build, index: usize) -> Result<String> {
    let (image, code, parts) =
        (&build.emitted.image, &build.emitted.methods[index], scored_parts(build, index)?);
    let (score, method) = (MethodScore::new(build, index, &parts, 1.0), &image.methods[index]);
    let targets: BTreeSet<u32> = code.jumps.values().chain(&code.landings).copied().collect();
    let labels: BTreeMap<u32, String> =
        targets.into_iter().zip(1..).map(|(offset, number)| (offset, format!("L{number}"))).collect();
    let mut formatter =
        formatter(OperandNames::new(build.module.decls(), code, &labels, parts.iter().flatten()));
    let mut out = format!(
        "{}:  ; PerfScore {:.2}, {} hot + {} cold bytes\n",
        score.name, score.perf_score, score.hot_bytes, score.cold_bytes
    );
    for (part, start) in parts.iter().zip([method.hot.start, method.cold.start]) {
        if start != method.hot.start && !part.is_empty() {
            out.push_str("cold:\n");
        }
        for Scored { inst, weight, cost, is_hit } in part {
            out.extend(labels.get(&inst.ip32()).map(|label| format!("{label}:\n")));
            let (bytes, mut text) =
                (hex::encode(&image.code[inst.ip() as usize..][..inst.len()]), String::new());
            formatter.format(inst, &mut text);
            let hit = if *is_hit && *weight > 0.0 { "  jcc hit" } else { "" };
            let figures = if *weight > 0.0 {
                format!("; {} x {cost:.2}{hit}", (weight * 100.0).round() / 100.0)
            } else {
                String::new()
            };
            let line = format!("  {:04x}  {bytes:<22} {text:<40} {figures}", inst.ip32() - start);
            writeln!(out, "{}", line.trim_end()).expect("writing to a string cannot fail");
        }
    }
    Ok(out)
}

fn formatter(names: OperandNames) -> IntelFormatter {
    let mut formatter = IntelFormatter::with_options(Some(Box::new(names)), None);
    let options = formatter.options_mut();
    options.set_space_after_operand_separator(true);
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_signed_immediate_operands(true);
    options.set_show_branch_size(false);
    formatter
}

/// What stands for an operand, by its instruction's address and by whether it is in memory.
struct OperandNames(FxHashMap<(u32, bool), String>);

impl OperandNames {
    fn new<'a>(
        decls: &Declarations,
        code: &MethodCode,
        labels: &BTreeMap<u32, String>,
        all: impl Iterator<Item = &'a Scored>,
    ) -> Self {
        let mut names: FxHashMap<_, _> =
            code.jumps.iter().map(|(&at, target)| ((at, false), labels[target].clone())).collect();
        for Scored { inst, .. } in all {
            let ends_in_address = inst.op_kinds().any(|kind| {
                matches!(kind, OpKind::Immediate32 | OpKind::Immediate32to64 | OpKind::NearBranch64)
            });
            for (&at, &(symbol, offset)) in code.references.range(inst.ip32()..inst.next_ip32()) {
                let suffix = if offset == 0 { String::new() } else { format!("{offset:+}") };
                names.insert(
                    (inst.ip32(), !ends_in_address || at + 4 != inst.next_ip32()),
                    symbol_name(symbol, decls) + &suffix,
                );
            }
        }
        Self(names)
    }
}

impl SymbolResolver for OperandNames {
    fn symbol(
        &mut self,
        inst: &Instruction,
        _: u32,
        operand: Option<u32>,
        address: u64,
        _: u32,
    ) -> Option<SymbolResult<'_>> {
        self.0
            .get(&(inst.ip32(), inst.op_kind(operand?) == OpKind::Memory))
            .map(|name| SymbolResult::with_str(address, name))
    }
}

fn symbol_name(symbol: Symbol, decls: &Declarations) -> String {
    match symbol {
        Symbol::Function(func) => format!("@{}", decls.functions[func].name),
        Symbol::Service(service) => format!("runtime.{}", service.name()),
        Symbol::Global(global) => format!("${}", decls.globals[global].name),
        Symbol::String(string) => {
            let units = decls.string(string);
            let ellipsis = if units.len() > MAX_LITERAL { "..." } else { "" };
            format!("{:?}{ellipsis}", String::from_utf16_lossy(&units[..units.len().min(MAX_LITERAL)]))
        }
        Symbol::Type(ty) => format!("type {}", decls.types[ty].name),
        Symbol::Constant(bits, 4) => format!("constant {:?}f", f32::from_bits(bits as u32)),
        Symbol::Constant(bits, 8) => format!("constant {:?}", f64::from_bits(bits)),
        Symbol::Constant(bits, _) => format!("constant {bits:#x}"),
        Symbol::JumpTable(index) => format!("table{index}"),
        Symbol::Cells => "runtime.cells".to_owned(),
        Symbol::NullStandIn(passes) => format!("runtime.null_{}", if passes { "passes" } else { "fails" }),
    }
}
