//! The control-flow graph and its dominator tree, derived from the terminators and cached.

use std::sync::Arc;

use petgraph::Direction;
use petgraph::algo::dominators::simple_fast;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

use super::{Block, Function, Handle, Table};

fn node(block: Block) -> NodeIndex {
    NodeIndex::new(block.index())
}

/// The edges between a function's reachable blocks.
#[derive(Debug)]
pub struct Cfg {
    /// A node per block handle. An edge's weight is its index in the terminator.
    graph: DiGraph<(), u32>,
    reverse_postorder: Vec<Block>,
    rank: Table<Block, u32>,
}

impl Cfg {
    /// The graph of `func` as it stands.
    pub fn of(func: &Function) -> Arc<Self> {
        func.cached(|| Self::compute(func))
    }

    fn compute(func: &Function) -> Self {
        let mut rank = func.block_table(u32::MAX);
        let mut graph = DiGraph::with_capacity(rank.len(), func.blocks().len() * 2);
        for _ in 0..rank.len() {
            graph.add_node(());
        }
        // Later edges are explored first, so that first edges come first in reverse postorder.
        let mut order = Vec::with_capacity(func.blocks().len());
        let mut seen = func.block_table(false);
        let mut stack = vec![(func.entry(), false)];
        while let Some((block, finished)) = stack.pop() {
            if finished {
                order.push(block);
            } else if !std::mem::replace(&mut seen[block], true) {
                stack.push((block, true));
                for (index, target) in func.terminator(block).successors().enumerate() {
                    graph.add_edge(node(block), node(target), index as u32);
                    stack.push((target, false));
                }
            }
        }
        order.reverse();
        order.iter().enumerate().for_each(|(index, &block)| rank[block] = index as u32);
        Self { graph, reverse_postorder: order, rank }
    }

    /// The reachable blocks, each before its successors except along back edges.
    pub fn reverse_postorder(&self) -> &[Block] {
        &self.reverse_postorder
    }

    /// A block's index in reverse postorder; `u32::MAX` if it is unreachable.
    pub fn rank(&self, block: Block) -> u32 {
        self.rank[block]
    }

    /// Whether the entry reaches the block.
    pub fn is_reachable(&self, block: Block) -> bool {
        self.rank[block] != u32::MAX
    }

    /// The edges into a block: each one's source, and its index in that block's terminator.
    pub fn incoming(&self, block: Block) -> impl Iterator<Item = (Block, usize)> {
        let edges = self.graph.edges_directed(node(block), Direction::Incoming);
        edges.map(|edge| (Block::new(edge.source().index()), *edge.weight() as usize))
    }

    /// The source of each edge into a block.
    pub fn predecessors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.incoming(block).map(|(source, _)| source)
    }

    /// The edge into a block, if there is exactly one.
    pub fn sole_incoming(&self, block: Block) -> Option<(Block, usize)> {
        let mut edges = self.incoming(block);
        edges.next().filter(|_| edges.next().is_none())
    }
}

/// The dominator tree of a function's reachable blocks.
#[derive(Debug)]
pub struct Dominators {
    parent: Table<Block, Option<Block>>,
    preorder: Vec<Block>,
    /// The range of `preorder` that each block's subtree covers.
    subtree: Table<Block, (u32, u32)>,
}

impl Dominators {
    /// The tree of `func` as it stands.
    pub fn of(func: &Function) -> Arc<Self> {
        func.cached(|| Self::compute(func, &Cfg::of(func)))
    }

    fn compute(func: &Function, cfg: &Cfg) -> Self {
        let blocks = cfg.reverse_postorder();
        let mut parent = func.block_table(None);
        if blocks.len() > 1 {
            let tree = simple_fast(&cfg.graph, node(func.entry()));
            for &block in blocks {
                parent[block] = tree.immediate_dominator(node(block)).map(|node| Block::new(node.index()));
            }
        }
        let mut size = func.block_table(1);
        for &block in blocks.iter().rev() {
            if let Some(parent) = parent[block] {
                size[parent] += size[block];
            }
        }
        // Children take consecutive ranges in reverse postorder, which keeps the walk deterministic.
        let mut subtree = func.block_table((u32::MAX, 0));
        let mut next_child = func.block_table(0);
        let mut preorder = blocks.to_vec();
        for &block in blocks {
            let start = parent[block].map_or(0, |parent| {
                next_child[parent] += size[block];
                next_child[parent] - size[block]
            });
            subtree[block] = (start, start + size[block]);
            next_child[block] = start + 1;
            preorder[start as usize] = block;
        }
        Self { parent, preorder, subtree }
    }

    /// The nearest block that strictly dominates `block`.
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.parent[block]
    }

    /// Whether every path to `block` goes through `dominator`. A block dominates itself.
    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        let (start, end) = self.subtree[dominator];
        (start..end).contains(&self.subtree[block].0)
    }

    /// The blocks in a depth-first walk of the tree. Each follows its predecessors, back edges aside,
    /// if the graph is reducible.
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }

    /// The nearest block that dominates both.
    pub fn common(&self, mut a: Block, b: Block) -> Block {
        while !self.dominates(a, b) {
            a = self.parent[a].expect("the entry dominates every reachable block");
        }
        a
    }
}
