//! How often each block runs per entry of its function, by RyuJIT's static heuristics.
//!
//! A block that does not dominate every return is halved. Each loop around it multiplies it by 8, or by 4
//! if it dominates none of that loop's back edges. Handlers, and blocks that can only end in
//! `unreachable` (as those that throw do), are cold: they weigh 0.

use std::sync::Arc;

use super::Loops;
use crate::ir::{Block, Cfg, Dominators, Exit, Function, Table};

/// The weight of each block of a function.
#[derive(Debug)]
pub struct Weights(Table<Block, f64>);

impl Weights {
    /// The weights of `func` as it stands.
    pub fn of(func: &Function) -> Arc<Self> {
        func.cached(|| Self::compute(func))
    }

    fn compute(func: &Function) -> Self {
        let (cfg, dominators, loops) = (Cfg::of(func), Dominators::of(func), Loops::of(func));
        let hot = hot_blocks(func, &cfg);
        let blocks = || cfg.reverse_postorder().iter().copied().filter(|&block| hot[block]);
        let returns = blocks().filter(|&block| func.terminator(block).exit == Exit::Return);
        let before_returns = returns.reduce(|a, b| dominators.common(a, b));
        let mut weights = func.block_table(0.0);
        for block in blocks() {
            let always_runs = before_returns.is_none_or(|last| dominators.dominates(block, last));
            let every_turn = |id| loops[id].latches.iter().any(|&latch| dominators.dominates(block, latch));
            let scale: f64 = loops
                .enclosing(block)
                .map(|id: super::LoopId| if every_turn(id) { 8.0 } else { 4.0 })
                .product();
            weights[block] = scale.min(1e30) * if always_runs { 1.0 } else { 0.5 };
        }
        Self(weights)
    }

    /// The weight of a block.
    pub fn get(&self, block: Block) -> f64 {
        self.0[block]
    }

    /// Whether a block weighs 0.
    pub fn is_cold(&self, block: Block) -> bool {
        self.0[block] == 0.0
    }
}

fn hot_blocks(func: &Function, cfg: &Cfg) -> Table<Block, bool> {
    let normal_successors = |block| {
        let terminator = func.terminator(block);
        terminator.successors().take(if terminator.is_try() { 1 } else { usize::MAX })
    };
    let mut doomed = func.block_table(false);
    for &block in cfg.reverse_postorder().iter().rev() {
        doomed[block] =
            func.terminator(block).exit != Exit::Return && normal_successors(block).all(|next| doomed[next]);
    }
    // In a function that always throws, throwing is the usual path.
    let always_doomed = doomed[func.entry()];
    let mut hot = func.block_table(false);
    let mut work = vec![func.entry()];
    while let Some(block) = work.pop() {
        if !std::mem::replace(&mut hot[block], true) {
            work.extend(normal_successors(block).filter(|&next| always_doomed || !doomed[next]));
        }
    }
    hot
}
