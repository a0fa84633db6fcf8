//! Perf Score and erratum hits, from decoded bytes and block weights. It does not know who made the bytes.
//!
//! An instruction costs `max(throughput, latency - 1)`: one cycle of every latency is taken to be hidden.
//! A store costs its throughput alone. Ports and dependencies are not modelled.

mod cost;

use std::collections::BTreeMap;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic};

use crate::machine::Cpu;
use crate::machine::erratum::{fuses, is_branch, is_hit};

const HOT_BYTE_COST: f64 = 0.1;
const COLD_BYTE_COST: f64 = 0.01;

/// A run of code to score.
pub(crate) struct Code<'a> {
    pub bytes: &'a [u8],
    /// The address of the first byte. Only its alignment matters.
    pub start: u32,
    /// The weight of the code from each address on. Control can arrive at each of them.
    pub weights: &'a BTreeMap<u32, f64>,
    /// The runtime helper that an instruction calls, if it calls one.
    pub helper: &'a dyn Fn(&Instruction) -> Option<String>,
}

pub(crate) struct Scored {
    pub inst: Instruction,
    pub weight: f64,
    pub cost: f64,
    /// Whether this branch, with the instruction that is fused to it, is hit by the JCC erratum.
    pub is_hit: bool,
}

/// Decodes and scores each instruction. One that the CPU's table lacks is an error, never a 0.
pub(crate) fn score(code: &Code, cpu: &Cpu) -> Result<Vec<Scored>, String> {
    let mut scored: Vec<Scored> = Vec::new();
    let (mut weight, mut is_reached) = (0.0, true);
    for inst in Decoder::with_ip(64, code.bytes, code.start.into(), DecoderOptions::NONE) {
        if let Some(&new_weight) = code.weights.get(&inst.ip32()) {
            (weight, is_reached) = (new_weight, true);
        }
        let own = cost::instruction_cost(&inst, cpu)
            .ok_or_else(|| format!("the table for {} has no cost for `{inst}`", cpu.name))?;
        let is_skipped_padding = inst.mnemonic() == Mnemonic::Nop && !is_reached;
        let cost = if is_skipped_padding {
            0.0
        } else {
            own + (code.helper)(&inst).map_or(0.0, |name| cpu.helper(&name))
        };
        let is_conditional = inst.flow_control() == FlowControl::ConditionalBranch;
        let fused = scored.last().filter(|last| is_conditional && fuses(&last.inst, inst.condition_code()));
        let start = fused.map_or(inst.ip32(), |first| first.inst.ip32());
        scored.push(Scored {
            inst,
            weight,
            cost,
            is_hit: is_branch(&inst) && is_hit(start, inst.next_ip32() - start),
        });
        is_reached &= !matches!(
            inst.flow_control(),
            FlowControl::UnconditionalBranch | FlowControl::IndirectBranch | FlowControl::Return
        );
    }
    Ok(scored)
}

/// The sum of weight × cost.
pub(crate) fn execution_cost(scored: &[Scored]) -> f64 {
    scored.iter().map(|scored| scored.weight * scored.cost).sum()
}

/// What a method's size adds to its score.
pub(crate) fn size_cost(hot_bytes: u32, cold_bytes: u32) -> f64 {
    HOT_BYTE_COST * f64::from(hot_bytes) + COLD_BYTE_COST * f64::from(cold_bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scored(hex: &str, start: u32, weight: f64) -> Result<Vec<Scored>, String> {
        let (bytes, weights) =
            (hex::decode(hex.replace(' ', "")).unwrap(), BTreeMap::from([(start, weight)]));
        score(&Code { bytes: &bytes, start, weights: &weights, helper: &|_| None }, &Cpu::standard())
    }

    #[test]
    fn costs_are_those_worked_by_hand() {
        let cases = [
            ("39c8 7d00", 81.0, 101.25, "cmp r, r; jge"),
            ("31c0 8902 c3", 1.0, 2.25, "xor; store; ret"),
            ("ebfe", 8.0, 16.0, "jmp to itself"),
            ("8b07", 1.0, 2.0, "a load: 3 - 1"),
            ("8b442408", 1.0, 1.0, "a load from the stack: 2 - 1"),
            ("0307", 1.0, 3.0, "add from memory: 3 + 1 - 1"),
            ("f20f1007", 1.0, 4.0, "a float load: 3 + 2 - 1"),
            ("f20f1107", 1.0, 1.0, "a store pays no latency"),
            ("0107", 1.0, 1.0, "nor does read-modify-write"),
            ("f7f9 48f7f9", 1.0, 25.0 + 68.0, "idiv, 32 and 64 bits"),
            ("8d0437 8d443701 8d443501", 1.0, 0.5 + 1.0 + 2.0, "lea of two parts, three, three on rbp"),
            ("d3e0 c1e003", 1.0, 2.5, "shifts by cl and by a constant"),
            ("ff10", 1.0, 3.0, "an indirect call"),
            ("90 c3 0f1f00", 2.0, 2.5, "padding after ret never runs"),
        ];
        for (hex, weight, expected, what) in cases {
            assert_eq!(execution_cost(&scored(hex, 0, weight).unwrap()), expected, "{what}");
        }
    }

    #[test]
    fn a_fused_pair_is_hit_as_one() {
        let hits =
            |hex, start| scored(hex, start, 1.0).unwrap().iter().filter(|scored| scored.is_hit).count();
        assert_eq!([27, 28, 30, 31, 32].map(|start| hits("39c8 7d00", start)), [0, 1, 1, 1, 0]);
        assert_eq!([28, 30].map(|start| hits("09c8 7d00", start)), [1, 0], "`or` does not fuse");
        assert_eq!([30, 31].map(|start| hits("c3", start)), [0, 1]);
    }

    #[test]
    fn an_instruction_without_a_cost_is_reported() {
        assert!(scored("0fa2", 0, 1.0).is_err_and(|message| message.contains("cpuid")));
    }
}
