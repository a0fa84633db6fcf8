//! Draws a function's control-flow graph: in layers from the entry down, with long and backward edges bowed aside.

use maud::{Markup, html};

use crate::analysis::{Cfg, Weights};
use crate::ir::{Block, Function, block_name};

/// A larger graph could not be read.
const MAX_BLOCKS: usize = 150;
const COLUMN: i32 = 84;
const ROW: i32 = 46;
const WIDTH: i32 = 68;
const HEIGHT: i32 = 20;
const MARGIN: i32 = 44;

pub(super) fn control_flow(func: &Function) -> Markup {
    let (cfg, weights) = (Cfg::of(func), Weights::of(func));
    let blocks = cfg.reverse_postorder();
    if blocks.len() > MAX_BLOCKS {
        return html! { p { (blocks.len()) " blocks are too many to draw." } };
    }
    // Each block lies below all that lead to it, back edges aside, and as nearly under them as there is room.
    let (mut cells, mut taken) = (func.block_table((0, 0)), Vec::new());
    for &block in blocks {
        let earlier = || {
            cfg.predecessors(block)
                .filter(|&source| cfg.rank(source) < cfg.rank(block))
                .map(|source| cells[source])
        };
        let (mut column, row) = (
            earlier().map(|cell| cell.0).min().unwrap_or(0),
            earlier().map(|cell| cell.1 + 1).max().unwrap_or(0),
        );
        while taken.contains(&(column, row)) {
            column += 1;
        }
        cells[block] = (column, row);
        taken.push((column, row));
    }
    let corner = |block: Block| (MARGIN + cells[block].0 * COLUMN, 4 + cells[block].1 * ROW);
    let path = |from: Block, to: Block| {
        let ((x, y), (to_x, to_y)) = (corner(from), corner(to));
        let rows = cells[to].1 - cells[from].1;
        if rows == 1 {
            return format!("M{} {} L{} {to_y}", x + WIDTH / 2, y + HEIGHT, to_x + WIDTH / 2);
        }
        let (side, bow) =
            if rows > 0 { (WIDTH, (14 + 4 * rows).min(MARGIN)) } else { (0, (4 * rows - 18).max(-MARGIN)) };
        let (x, y, to_x, to_y) = (x + side, y + HEIGHT - 5, to_x + side, to_y + 5);
        format!("M{x} {y} C{} {y} {} {to_y} {to_x} {to_y}", x + bow, to_x + bow)
    };
    let (columns, rows) = taken.iter().fold((0, 0), |most, cell| (cell.0.max(most.0), cell.1.max(most.1)));
    html! {
        svg.graph width=(columns * COLUMN + WIDTH + 2 * MARGIN) height=(rows * ROW + HEIGHT + 8) {
            @for &block in blocks {
                @for (index, next) in func.terminator(block).successors().enumerate() {
                    path.back[cfg.rank(next) <= cfg.rank(block)].handler[index > 0 && func.terminator(block).is_try()] d=(path(block, next)) {}
                }
            }
            @for &block in blocks {
                @let ((x, y), name) = (corner(block), if block == func.entry() { "entry".into() } else { block_name(func, block) });
                g.cold[weights.is_cold(block)] data-name=(name) {
                    title { (name) ", weight " (format!("{:.2}", weights.get(block))) }
                    rect x=(x) y=(y) width=(WIDTH) height=(HEIGHT) rx="4" {}
                    text x=(x + WIDTH / 2) y=(y + 14) { (name.chars().take(9).collect::<String>()) }
                }
            }
        }
    }
}
