//! The cost of one instruction.

use iced_x86::{Instruction, Mnemonic, OpKind, Register};

use crate::machine::{Form, Target};

pub(super) fn form_of(inst: &Instruction) -> Option<Form> {
    use Mnemonic::*;
    let has_three_parts = inst.memory_base() != Register::None
        && inst.memory_index() != Register::None
        && inst.memory_displ_size() > 0;
    match inst.mnemonic() {
        Shl | Shr | Sar | Rol | Ror if inst.op1_kind() == OpKind::Register => Some(Form::ByRegister),
        Jmp | Call if matches!(inst.op0_kind(), OpKind::Register | OpKind::Memory) => Some(Form::Indirect),
        Mul | Imul if inst.op_count() == 1 => Some(Form::Widening),
        Div | Idiv
            if inst.op0_register().is_gpr64()
                || inst.op0_kind() == OpKind::Memory && inst.memory_size().size() == 8 =>
        {
            Some(Form::Wide)
        }
        Lea if has_three_parts && matches!(inst.memory_base(), Register::RBP | Register::R13) => {
            Some(Form::ThreePartsSlowBase)
        }
        Lea if has_three_parts => Some(Form::ThreeParts),
        _ => None,
    }
}

pub(super) fn writes_memory(inst: &Instruction) -> bool {
    use Mnemonic::*;
    inst.op0_kind() == OpKind::Memory
        && !matches!(inst.mnemonic(), Cmp | Test | Call | Jmp | Push | Mul | Imul | Div | Idiv)
}

pub(super) fn instruction_cost(inst: &Instruction, Target { cpu, model }: &Target) -> Option<f64> {
    let (row, memory) = (cpu.row(inst.mnemonic(), form_of(inst))?, cpu.memory);
    let touches_memory = inst.op_kinds().any(|kind| kind == OpKind::Memory)
        && !matches!(inst.mnemonic(), Mnemonic::Lea | Mnemonic::Nop);
    if !touches_memory || form_of(inst) == Some(Form::Indirect) {
        return Some(row.throughput.max(row.latency - model.hidden_latency));
    }
    // RyuJIT's locals lie below `rbp`, and the fields of an object never do.
    let is_local = inst.memory_base() == Register::RBP && (inst.memory_displacement64() as i64) < 0;
    let is_near = (is_local || matches!(inst.memory_base(), Register::RSP | Register::RIP | Register::None))
        && inst.memory_index() == Register::None;
    let access = if is_near { memory.near_latency } else { memory.latency };
    let own = row.after_load.unwrap_or(row.latency);
    Some(if writes_memory(inst) {
        // Only moves have no latency of their own.
        let latency = access + if row.latency > 0.0 { memory.modify_latency } else { own };
        row.throughput.max(memory.store_throughput).max(latency - model.hidden_store_latency)
    } else {
        row.throughput.max(memory.load_throughput).max(access + own - model.hidden_latency)
    })
}
