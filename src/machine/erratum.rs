//! The JCC erratum. On Skylake's descendants, a branch that crosses or ends on a 32-byte boundary is kept out
//! of the cache of decoded instructions. A macro-fused pair counts as one branch.

use std::ops::Range;

use iced_x86::{ConditionCode, FlowControl, Instruction, Mnemonic, OpKind};

use super::Item;

/// The size of the blocks that a branch has to stay inside.
pub const BOUNDARY: u32 = 32;

/// Whether a branch of `size` bytes at `offset` is hit.
pub fn is_hit(offset: u32, size: u32) -> bool {
    offset / BOUNDARY != (offset + size) / BOUNDARY
}

/// The ranges of `items` that are a branch of any kind, or a fused pair.
pub fn branch_units(items: &[Item]) -> impl Iterator<Item = Range<usize>> {
    items.iter().enumerate().filter_map(|(index, item)| {
        match (index.checked_sub(1).map(|i| &items[i]), item) {
            (Some(Item::Inst(first)), Item::Jump(jump)) if fuses(&first.decode(), jump.condition) => {
                Some(index - 1..index + 1)
            }
            (_, Item::Jump(_)) => Some(index..index + 1),
            (_, Item::Inst(inst)) if is_branch(&inst.decode()) => Some(index..index + 1),
            _ => None,
        }
    })
}

pub(crate) fn is_branch(inst: &Instruction) -> bool {
    !matches!(inst.flow_control(), FlowControl::Next | FlowControl::Interrupt | FlowControl::Exception)
}

/// Whether `first` fuses with a jump on `condition`. Like LLVM, and unlike GNU as, this takes arithmetic
/// that writes to memory not to fuse.
pub(crate) fn fuses(first: &Instruction, condition: ConditionCode) -> bool {
    use ConditionCode::*;
    let has_memory = first.op_kinds().any(|kind| kind == OpKind::Memory);
    let has_immediate = first.op_kinds().any(|kind| !matches!(kind, OpKind::Memory | OpKind::Register));
    if condition == None || has_memory && (has_immediate || first.is_ip_rel_memory_operand()) {
        return false;
    }
    let writes_register = first.op0_kind() == OpKind::Register;
    let signed = matches!(condition, e | ne | l | ge | le | g);
    let unsigned = matches!(condition, b | ae | be | a);
    match first.mnemonic() {
        Mnemonic::Test => true,
        Mnemonic::And => writes_register,
        Mnemonic::Cmp => signed || unsigned,
        Mnemonic::Add | Mnemonic::Sub => writes_register && (signed || unsigned),
        Mnemonic::Inc | Mnemonic::Dec => writes_register && signed,
        _ => false,
    }
}
