//! The loops that `peel-loops` and `clone-loops` may copy.

use rustc_hash::FxHashSet;

use crate::analysis::{Cfg, LoopId, Loops, Weights};
use crate::ir::{Block, Function, Value};

/// An innermost loop that is not cold, has one way in, and has no handlers.
pub(super) struct SmallLoop {
    pub id: LoopId,
    /// The source of the edge into it, and that edge's index.
    entry: (Block, usize),
    defined: FxHashSet<Value>,
}

impl SmallLoop {
    /// Those with at most `max_size` instructions. None is entered straight from another.
    pub fn all(func: &Function, max_size: usize) -> Vec<Self> {
        let (cfg, loops) = (Cfg::of(func), Loops::of(func));
        let small = loops.iter().filter_map(|(id, current)| {
            let (blocks, &[entry]) = (|| current.blocks.iter().copied(), &current.entries(&cfg)[..]) else {
                return None;
            };
            let is_plain = |block| loops.innermost(block) == Some(id) && !func.terminator(block).is_try();
            let is_fit = blocks().all(is_plain)
                && blocks().map(|block| func.insts(block).len()).sum::<usize>() <= max_size
                && !func.terminator(entry.0).is_try()
                && loops.innermost(entry.0) == current.parent
                && !Weights::of(func).is_cold(current.header);
            let defined = blocks().flat_map(|block| {
                func.params(block)
                    .iter()
                    .copied()
                    .chain(func.insts(block).iter().flat_map(|&inst| func[inst].results()))
            });
            is_fit.then(|| Self { id, entry, defined: defined.collect() })
        });
        small.collect()
    }

    pub fn is_invariant(&self, value: Value) -> bool {
        !self.defined.contains(&value)
    }

    /// Puts an empty block on the way in, and notes in `moves` where that belongs.
    pub fn preheader(&self, func: &mut Function, moves: &mut Vec<(Block, Block)>) -> Block {
        let preheader = func.split_edge(self.entry.0, self.entry.1);
        moves.push((self.entry.0, preheader));
        preheader
    }
}
