//! Which accesses can touch the same memory, and what each function may write.
//!
//! Memory is divided into regions: each slot, each global, each field of a class, and the elements of each
//! storage. An address that is not computed from one of these in plain sight may be in any of them.
//! Like RyuJIT, this takes an object to have the class that it is used as.

use std::hash::BuildHasher;

use rayon::prelude::*;
use rustc_hash::FxBuildHasher;

use super::{Cfg, LoopId, Loops};
use crate::ir::{
    Block, Callee, Constant, Declarations, Exit, FieldId, FuncId, Function, GlobalId, Helper, Inst, Module,
    Op, Packing, Scalar, Slot, Storage, Table, Type, TypeKind, Types, Value,
};

/// A part of memory that overlaps no other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Region {
    /// One slot.
    Slot(Slot),
    /// One global.
    Global(GlobalId),
    /// One field, in every object.
    Field(FieldId),
    /// The elements of every array of this storage.
    Elements(Storage),
    /// The values in all boxes.
    Boxes,
}

/// Where an address points: `offset` bytes from `base`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// `None` if it could be anywhere.
    pub region: Option<Region>,
    /// The pointer that constant steps lead from.
    pub base: Value,
    /// In bytes.
    pub offset: i64,
}

impl Location {
    /// The location of a field in an object of a class whose fields do not overlap.
    pub fn of_field(types: &Types, object: Value, field: FieldId) -> Self {
        Self { region: Some(Region::Field(field)), base: object, offset: types[field].offset.into() }
    }

    /// The location that `address` points to.
    pub fn of(func: &Function, decls: &Declarations, address: Value) -> Self {
        let (types, mut base, mut offset) = (&decls.types, address, 0i64);
        while let Some((inner, step)) = func.constant_step(types, base) {
            (base, offset) = (inner, offset.wrapping_add(step));
        }
        Self { region: region_of(func, decls, address), base, offset }
    }
}

fn region_of(func: &Function, decls: &Declarations, mut address: Value) -> Option<Region> {
    let mut is_moved = false;
    let (op, object) = loop {
        match (func.as_constant(address), func.expr(address)) {
            (Some(Constant::Slot(slot)), _) => return Some(Region::Slot(slot)),
            (Some(Constant::Global(global)), _) => return Some(Region::Global(global)),
            // A payload's fields are also those of its class.
            (_, Some((Op::Field(field), _))) if decls.types.is_payload(decls.types[field].owner) => {
                return None;
            }
            (_, Some((op @ (Op::Field(_) | Op::Element(_) | Op::Unbox(_)), &[object, ..])))
                if func.type_of(object) == Type::Ref =>
            {
                break (op, object);
            }
            (_, Some((op @ (Op::Field(_) | Op::Index(_) | Op::Reinterpret(_)), &[inner, ..]))) => {
                is_moved |= !matches!(op, Op::Field(_));
                address = inner;
            }
            _ => return None,
        }
    };
    match op {
        _ if matches!(func.expr(object), Some((Op::Reinterpret(_), _))) => None,
        Op::Field(field) => {
            let owner = &decls.types[decls.types[field].owner];
            // Arrays of several types, which lie alike, have their own fields for the same lengths.
            let is_dimension = owner.kind != TypeKind::Class;
            let region =
                if is_dimension { Region::Elements(Scalar::ByRef.into()) } else { Region::Field(field) };
            (!is_moved && owner.packing != Packing::Explicit).then_some(region)
        }
        Op::Element(ty) => Some(Region::Elements(match decls.types[ty].element()? {
            Storage::Scalar(Scalar::I8) => Scalar::U8.into(),
            Storage::Scalar(Scalar::I16) => Scalar::U16.into(),
            storage => storage,
        })),
        _ => Some(Region::Boxes),
    }
}

/// A set of regions that may be written. It errs on the side of holding more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Writes {
    /// A bit for each region, by its hash.
    regions: [u64; 8],
    /// Whether numbers are written at unknown addresses. A number never overwrites a `ref`.
    numbers_anywhere: bool,
    everything: bool,
}

impl Writes {
    /// All of memory.
    pub const EVERYTHING: Writes = Writes { regions: [0; 8], numbers_anywhere: true, everything: true };

    fn bit(region: Region) -> (usize, u64) {
        let hash = FxBuildHasher.hash_one(region).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 55;
        (hash as usize / 64, 1 << (hash % 64))
    }

    fn of(region: Option<Region>, is_number: bool) -> Self {
        let Some((word, bit)) = region.map(Self::bit) else {
            return Self { everything: !is_number, ..Self::EVERYTHING };
        };
        let mut writes = Self::default();
        writes.regions[word] = bit;
        writes
    }

    /// Adds the regions of `other`.
    pub fn include(&mut self, other: &Writes) {
        self.regions.iter_mut().zip(other.regions).for_each(|(own, other)| *own |= other);
        self.numbers_anywhere |= other.numbers_anywhere;
        self.everything |= other.everything;
    }

    /// Whether nothing is written.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether a `scalar` in `region` may be overwritten.
    pub fn may_change(&self, region: Option<Region>, scalar: Scalar) -> bool {
        let Some((word, bit)) = region.map(Self::bit) else { return !self.is_empty() };
        self.everything || self.numbers_anywhere && scalar != Scalar::Ref || self.regions[word] & bit != 0
    }
}

/// What each function may have written, outside its own frame, by the time that it returns.
#[derive(Debug)]
pub struct Effects {
    writes: Table<FuncId, Writes>,
    /// Those that each function may call and then return.
    callees: Table<FuncId, Vec<FuncId>>,
}

impl Effects {
    /// Solves the whole module.
    pub fn of(module: &Module) -> Self {
        let (decls, count) = (module.decls(), module.decls().functions.len());
        let mut effects = Self {
            writes: Table::filled(count, Writes::default()),
            callees: Table::filled(count, Vec::new()),
        };
        let mut callers: Table<FuncId, Vec<FuncId>> = Table::filled(count, Vec::new());
        let scanned: Vec<_> =
            module.par_functions().map(|func| (func.id(), effects.scan(func, decls))).collect();
        for (id, (own, callees)) in scanned {
            callees.iter().for_each(|&callee| callers[callee].push(id));
            (effects.writes[id], effects.callees[id]) = (own, callees);
        }
        let mut work: Vec<FuncId> = module.functions().map(Function::id).collect();
        while let Some(callee) = work.pop() {
            let writes = effects.writes[callee];
            for &caller in &callers[callee] {
                let before = effects.writes[caller];
                effects.writes[caller].include(&writes);
                work.extend((effects.writes[caller] != before).then_some(caller));
            }
        }
        effects
    }

    /// What a function writes by itself, and its callees.
    fn scan(&self, func: &Function, decls: &Declarations) -> (Writes, Vec<FuncId>) {
        let (mut own, mut callees, returning) = (Writes::default(), Vec::new(), blocks_that_return(func));
        for &block in func.blocks().iter().filter(|&&block| returning[block]) {
            // What ran before an exception was caught here is not known.
            if func.terminator(block).handlers().any(|(_, edge)| returning[edge.block]) {
                own = Writes::EVERYTHING;
            }
            for &inst in func.insts(block) {
                match func[inst].op {
                    Op::Call(Callee::Direct(callee)) | Op::Init(_, callee) => callees.push(callee),
                    Op::Store(_) | Op::Copy(_) | Op::Zero(_)
                        if matches!(region_of(func, decls, func[inst].args[0]), Some(Region::Slot(_))) => {}
                    _ => own.include(&self.writes(func, decls, inst)),
                }
            }
        }
        (own, callees)
    }

    /// Changes when the effects do of something that `func` calls on its way to a return.
    pub fn hash_of_callees(&self, func: FuncId) -> u64 {
        self.callees[func].iter().fold(0, |hash, &callee| FxBuildHasher.hash_one((hash, self.writes[callee])))
    }

    /// What a turn of each loop may write.
    pub fn of_loops(&self, func: &Function, decls: &Declarations) -> Table<LoopId, Writes> {
        let loops = Loops::of(func);
        let mut writes: Table<LoopId, Writes> = loops.iter().map(|_| Writes::default()).collect();
        for &block in func.blocks() {
            let Some(innermost) = loops.innermost(block) else { continue };
            func.insts(block)
                .iter()
                .for_each(|&inst| writes[innermost].include(&self.writes(func, decls, inst)));
            for (_, edge) in func.terminator(block).handlers() {
                let around_both = loops.enclosing(block).find(|&id| loops.contains(id, edge.block));
                around_both.into_iter().for_each(|id| writes[id].include(&Writes::EVERYTHING));
            }
        }
        for (id, inner) in loops.iter() {
            let own = writes[id];
            inner.parent.into_iter().for_each(|parent| writes[parent].include(&own));
        }
        writes
    }

    /// What an instruction may have written when it completes.
    pub fn writes(&self, func: &Function, decls: &Declarations, inst: Inst) -> Writes {
        let target = || region_of(func, decls, func[inst].args[0]);
        match func[inst].op {
            Op::Store(scalar) => Writes::of(target(), !scalar.value_type().is_pointer()),
            Op::Copy(Storage::Struct(ty)) | Op::Zero(Storage::Struct(ty)) if decls.types.is_payload(ty) => {
                Writes::EVERYTHING
            }
            Op::Copy(_) | Op::Zero(_) => Writes::of(target(), false),
            Op::Call(Callee::Direct(callee)) | Op::Init(_, callee) => self.writes[callee],
            Op::Call(Callee::Helper(
                Helper::PrintInt | Helper::PrintFloat | Helper::PrintString | Helper::Write,
            )) => Writes::default(),
            Op::Call(Callee::Helper(
                Helper::Clock | Helper::AllocatedBytes | Helper::IdentityHash | Helper::Clone,
            )) => Writes::default(),
            Op::Call(_) | Op::VolatileLoad(_) | Op::VolatileStore(_) => Writes::EVERYTHING,
            _ => Writes::default(),
        }
    }
}

/// For each block: whether the function can return from there.
pub(crate) fn blocks_that_return(func: &Function) -> Table<Block, bool> {
    let (cfg, mut returning) = (Cfg::of(func), func.block_table(false));
    let mut work: Vec<_> =
        func.blocks().iter().copied().filter(|&block| func.terminator(block).exit == Exit::Return).collect();
    while let Some(block) = work.pop() {
        if !std::mem::replace(&mut returning[block], true) {
            work.extend(cfg.predecessors(block));
        }
    }
    returning
}
