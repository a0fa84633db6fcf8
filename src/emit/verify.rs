//! Decodes the final bytes, to confirm that every branch leads where it should.

use std::collections::{BTreeMap, BTreeSet};

use iced_x86::{Decoder, DecoderOptions, Instruction, OpKind};

use super::Emitted;
use super::image::Target;
use crate::machine::Symbol;

/// The error has the name of the method.
pub(crate) fn verify_branches(Emitted { image, methods }: &Emitted) -> Result<(), (String, String)> {
    let relocations: BTreeMap<u32, _> =
        image.relocations.iter().map(|relocation| (relocation.at, relocation)).collect();
    let starts: BTreeMap<_, _> =
        methods.iter().zip(&image.methods).map(|(code, method)| (code.id, method.hot.start)).collect();
    for (method, code) in image.methods.iter().zip(methods) {
        let decode = |range: &std::ops::Range<u32>| {
            Decoder::with_ip(
                64,
                &image.code[range.start as usize..range.end as usize],
                range.start.into(),
                DecoderOptions::NONE,
            )
        };
        let insts: Vec<Instruction> = decode(&method.hot).into_iter().chain(decode(&method.cold)).collect();
        let boundaries: BTreeSet<u32> =
            insts.iter().flat_map(|inst| [inst.ip32(), inst.next_ip32()]).collect();
        let fail = |problem: &str, at: u32| {
            Err((method.name.clone(), format!("{problem}, at offset {at:#x} of the image")))
        };
        if let Some(&at) = code
            .jumps
            .iter()
            .flat_map(|(at, target)| [at, target])
            .chain(&code.landings)
            .find(|at| !boundaries.contains(at))
        {
            return fail("no instruction starts where a jump or its target should", at);
        }
        for inst in &insts {
            let (at, end) = (inst.ip32(), inst.next_ip32());
            let actual = match relocations.range(at..end).next() {
                _ if inst.is_invalid() => return fail("the bytes are no instruction", at),
                _ if inst.op0_kind() != OpKind::NearBranch64 => None,
                Some((field, relocation)) if let Target::Offset(to) = relocation.target => {
                    Some(to.wrapping_add_signed(relocation.addend).wrapping_add(end - field))
                }
                Some(_) => continue,
                None => Some(inst.near_branch64() as u32),
            };
            let callee = code.references.range(at..end).find_map(|(_, (symbol, _))| {
                if let Symbol::Function(func) = symbol { starts.get(func) } else { None }
            });
            if code.jumps.get(&at).or(actual.and(callee)).is_some_and(|&expected| actual != Some(expected)) {
                return fail("a branch misses its target", at);
            }
        }
    }
    Ok(())
}
