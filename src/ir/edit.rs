//! Edits that touch a whole function.

use rustc_hash::FxHashMap;

use super::{Block, Builder, Declarations, Function, Inst, Terminator, Value, Values};

/// Values to replace, collected while a pass walks a function and applied at its end.
#[derive(Debug, Default)]
pub struct Substitution(FxHashMap<Value, Value>);

impl Substitution {
    /// Records that `new` replaces `old`.
    pub fn insert(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        if new != old {
            self.0.insert(old, new);
        }
    }

    /// What stands for `value` once every replacement has been made.
    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(&next) = self.0.get(&value) {
            value = next;
        }
        value
    }

    /// Whether nothing is to be replaced.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Brings the operands of one instruction up to date.
    pub fn apply_to(&self, func: &mut Function, inst: Inst) {
        if !self.is_empty() {
            func[inst].args.iter_mut().for_each(|arg| *arg = self.resolve(*arg));
        }
    }

    /// Replaces every use in `func`.
    pub fn apply(&self, func: &mut Function) {
        if self.is_empty() {
            return;
        }
        for block in func.blocks().to_vec() {
            for index in 0..func.insts(block).len() {
                self.apply_to(func, func.insts(block)[index]);
            }
            func.terminator_uses_mut(block).for_each(|value| *value = self.resolve(*value));
        }
    }
}

/// What becomes of an instruction in [`Function::rewrite`].
#[derive(Debug)]
#[non_exhaustive]
pub enum Rewrite {
    /// It stays.
    Keep,
    /// It goes, and these values replace its results.
    Replace(Values),
}

impl Rewrite {
    /// Removes an instruction whose results, if any, are unused.
    pub const REMOVE: Rewrite = Rewrite::Replace(Values::new_const());

    /// Replaces an instruction's one result.
    pub fn with(value: Value) -> Self {
        Rewrite::Replace([value][..].into())
    }
}

impl Function {
    /// Offers each instruction of `blocks` to `visit`, with a builder that inserts before it.
    /// Returns whether any was replaced. In reverse postorder, `visit` sees up-to-date operands.
    pub fn rewrite(
        &mut self,
        decls: &Declarations,
        blocks: &[Block],
        mut visit: impl FnMut(&mut Builder, Inst) -> Rewrite,
    ) -> bool {
        let (mut substitution, mut changed) = (Substitution::default(), false);
        for &block in blocks {
            let old = std::mem::take(self.insts_mut(block));
            self.insts_mut(block).reserve(old.len());
            let mut builder = Builder::new(self, decls, block);
            for inst in old {
                substitution.apply_to(builder.func, inst);
                builder.position = builder.func[inst].position;
                match visit(&mut builder, inst) {
                    Rewrite::Keep => builder.func.insts_mut(block).push(inst),
                    Rewrite::Replace(values) => {
                        builder.func[inst]
                            .results()
                            .zip(values)
                            .for_each(|(old, new)| substitution.insert(old, new));
                        changed = true;
                    }
                }
            }
        }
        substitution.apply(self);
        changed
    }

    /// Removes the blocks that the entry does not reach. Returns whether there were any.
    pub fn remove_unreachable_blocks(&mut self) -> bool {
        let mut reached = self.block_table(false);
        let (mut work, mut count) = (vec![self.entry()], 0);
        while let Some(block) = work.pop() {
            if !std::mem::replace(&mut reached[block], true) {
                count += 1;
                work.extend(self.terminator(block).successors());
            }
        }
        let any = count < self.blocks().len();
        if any {
            self.blocks_mut().retain(|&block| reached[block]);
        }
        any
    }

    /// Removes the parameters for which `keep` is false, with their arguments. The entry's stay.
    pub fn retain_params(&mut self, keep: impl Fn(Value) -> bool) -> bool {
        let blocks = self.blocks().to_vec();
        if blocks[1..].iter().all(|&block| self.params(block).iter().all(|&param| keep(param))) {
            return false;
        }
        for &block in &blocks {
            for index in 0..self.terminator(block).edges.len() {
                let edge = &self.terminator(block).edges[index];
                let pairs = self.params(edge.block).iter().zip(&edge.args);
                *self.edge_args_mut(block, index) =
                    pairs.filter(|(p, _)| keep(**p)).map(|(_, &arg)| arg).collect();
            }
        }
        blocks[1..].iter().for_each(|&block| self.params_mut(block).retain(|&param| keep(param)));
        true
    }

    /// Moves a block's instructions from `index` on, and its terminator, to a new block that it then jumps to.
    pub fn split_block(&mut self, block: Block, index: usize) -> Block {
        let rest = self.add_block();
        *self.insts_mut(rest) = self.insts_mut(block).split_off(index);
        *self.terminator_mut(rest) = std::mem::replace(self.terminator_mut(block), Terminator::jump(rest));
        rest
    }

    /// Puts a new block on the `index`th edge of `block`, and returns it.
    pub fn split_edge(&mut self, block: Block, index: usize) -> Block {
        let middle = self.add_block();
        let edge = std::mem::replace(&mut self.terminator_mut(block).edges[index], middle.into());
        *self.terminator_mut(middle) = Terminator::jump(edge);
        middle
    }

    /// Leads `edges`, which all have one target, through a new block that takes the same parameters.
    pub fn join_edges(&mut self, edges: &[(Block, usize)]) -> Block {
        let (target, middle) = (self.terminator(edges[0].0).edges[edges[0].1].block, self.add_block());
        let params = self.params(target).to_vec();
        let args: Values = params.iter().map(|&param| self.add_param(middle, self.type_of(param))).collect();
        *self.terminator_mut(middle) = Terminator::jump(super::Edge::new(target, &args));
        edges.iter().for_each(|&(source, index)| self.terminator_mut(source).edges[index].block = middle);
        middle
    }

    /// Moves each of some blocks to just after another in the order, given as (anchor, block).
    pub fn place_after(&mut self, moves: &[(Block, Block)]) {
        let (mut followers, mut is_moved) = (self.block_table(Vec::new()), self.block_table(false));
        for &(anchor, block) in moves {
            followers[anchor].push(block);
            is_moved[block] = true;
        }
        let mut work: Vec<Block> =
            self.blocks_mut().drain(..).rev().filter(|&block| !is_moved[block]).collect();
        while let Some(block) = work.pop() {
            self.blocks_mut().push(block);
            work.extend(followers[block].iter().rev());
        }
    }
}
