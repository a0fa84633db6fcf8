//! Where values are used.

use smallvec::SmallVec;

use crate::ir::{Block, Def, Function, Inst, Table, Value};

/// The number of uses of each value.
pub fn use_counts(func: &Function) -> Table<Value, u32> {
    let mut counts = func.value_table(0);
    func.all_uses().for_each(|value| counts[value] += 1);
    counts
}

/// One use of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum User {
    /// As the operand with this index.
    Inst(Inst, usize),
    /// As an operand of the block's terminator.
    Terminator(Block),
    /// On the edge with this index out of the block, as the argument for this parameter.
    Edge(Block, usize, Value),
}

/// The uses of each value and the place of each instruction, as the function stood when this was made.
#[derive(Debug)]
pub struct Uses {
    users: Table<Value, SmallVec<[User; 2]>>,
    places: Table<Inst, Option<(Block, u32)>>,
}

impl Uses {
    /// Indexes `func`.
    pub fn of(func: &Function) -> Self {
        let (mut users, mut places) = (func.value_table(SmallVec::new()), func.inst_table(None));
        for &block in func.blocks() {
            for (index, &inst) in func.insts(block).iter().enumerate() {
                places[inst] = Some((block, index as u32));
                func[inst]
                    .args
                    .iter()
                    .enumerate()
                    .for_each(|(operand, &arg)| users[arg].push(User::Inst(inst, operand)));
            }
            let terminator = func.terminator(block);
            terminator.args.iter().for_each(|&arg| users[arg].push(User::Terminator(block)));
            for (index, edge) in terminator.edges.iter().enumerate() {
                edge.args
                    .iter()
                    .zip(func.params(edge.block))
                    .for_each(|(&arg, &param)| users[arg].push(User::Edge(block, index, param)));
            }
        }
        Self { users, places }
    }

    /// The uses of a value.
    pub fn users(&self, value: Value) -> &[User] {
        &self.users[value]
    }

    /// The uses of `root` and of the addresses that offsets derive from it, each with the value that it uses.
    /// The offsets themselves are left out.
    pub fn through_offsets(&self, func: &Function, root: Value) -> Vec<(User, Value)> {
        let (mut found, mut work) = (Vec::new(), vec![root]);
        while let Some(value) = work.pop() {
            for &user in self.users(value) {
                match user {
                    User::Inst(inst, 0) if func[inst].op.is_offset() => work.push(func[inst].result()),
                    _ => found.push((user, value)),
                }
            }
        }
        found
    }

    /// Where a value is defined: before the instruction with that index. A constant is defined in the entry.
    pub fn definition(&self, func: &Function, value: Value) -> (Block, usize) {
        match func.def(value) {
            Def::Param(block) => (block, 0),
            Def::Result(inst) => (self.place(inst).0, self.place(inst).1 + 1),
            Def::Constant(_) => (func.entry(), 0),
        }
    }

    /// An instruction's block, and its index there.
    ///
    /// # Panics
    /// If the instruction was in no block.
    pub fn place(&self, inst: Inst) -> (Block, usize) {
        self.places[inst]
            .map(|(block, index)| (block, index as usize))
            .expect("the instruction is in a block")
    }

    /// Where a use happens. A terminator comes after every index.
    pub fn place_of_use(&self, user: User) -> (Block, usize) {
        match user {
            User::Inst(inst, _) => self.place(inst),
            User::Terminator(block) | User::Edge(block, ..) => (block, usize::MAX),
        }
    }
}
