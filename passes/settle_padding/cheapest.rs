//! The strategy `cheapest`: chooses the method's start, jump sizes, loop alignment and erratum padding together, for
//! the least weighted cost. Bytes after an unconditional jump, prefixes and longer jumps come before NOPs that run.
//!
//! Jumps start short. The layout is solved, those that then do not reach are made long, and it is solved again.
//! Sound: a layout is kept only once every jump reaches in it.
//! Ends: in each round, jumps have to reach with more room to spare. After the last, `retry` takes over.

use std::ops::Range;

use super::steps::{self, Growth, Step};
use crate::ir::Table;
use crate::machine::erratum::{BOUNDARY, branch_units};
use crate::machine::{Block, Function, Item, Jump, Label, Pad, Purpose};
use crate::passes::tighten::shorten_jumps;
use crate::pipeline::Context;

/// For each round: the bytes by which a jump has to be within its reach to stay short, if that round fails.
const MARGINS: [i64; 8] = [0, 0, 0, 8, 16, 32, 64, 128];
/// What one more block costs a loop that could fit in one, per turn. It halves with each block that the loop needs
/// anyway, which about matches the 15, 7, 3 and 1 bytes that RyuJIT spends on a loop of weight 4.
const BLOCK_COST: f64 = 0.6;
const MAX_LOOP_BLOCKS: u32 = 4;
const HALF: u32 = BOUNDARY / 2;

/// A step's place in the code, and what any growth of it serves.
struct Part {
    block: usize,
    items: Range<usize>,
    purpose: Purpose,
}

/// Returns whether it found a layout. If not, `func` is as it was.
pub(super) fn settle(func: &mut Function, max_prefixes: u8, cx: &mut Context) -> bool {
    let mut plain = func.hot.clone();
    for item in plain.iter_mut().flat_map(|block| &mut block.items) {
        if let Item::Pad(pad) = item {
            pad.size = 0;
        }
    }
    if cx.has_run("tighten") {
        shorten_jumps(&mut plain, func.label_table(None));
    }
    for margin in MARGINS {
        let (steps, parts) = divide(func, &plain, max_prefixes);
        let Some((start, extras)) = steps::solve(&steps, &[0, HALF]) else { break };
        let mut padded = plain.clone();
        let grown = || parts.iter().zip(&steps).zip(&extras).rev().filter(|(_, extra)| **extra > 0);
        grown().for_each(|((part, step), &extra)| {
            grow(&mut padded[part.block], part, step, extra, max_prefixes)
        });
        cx.count("rounds", 1);
        if !lengthen_far_jumps(func, &padded, &mut plain, margin) {
            for ((part, step), &extra) in grown() {
                cx.count(
                    if part.purpose == Purpose::Branch { "branch_bytes" } else { "loop_bytes" },
                    extra as usize,
                );
                cx.count(
                    "hidden_bytes",
                    if matches!(step.growth, Growth::Hidden) { extra as usize } else { 0 },
                );
            }
            let is_indifferent =
                steps::cost(&steps, start ^ HALF, &extras) <= steps::cost(&steps, start, &extras);
            (func.alignment, func.start) = if is_indifferent { (HALF, 0) } else { (BOUNDARY, start) };
            func.hot = padded;
            return true;
        }
    }
    cx.count("gave_up", 1);
    false
}

/// For each block: the aligned loop that it is in, and what a block of code costs that loop.
fn loops_of(func: &Function, blocks: &[Block]) -> Vec<Option<(Purpose, f64)>> {
    let mut index: Table<Label, usize> = func.label_table(0);
    blocks.iter().enumerate().for_each(|(at, block)| index[block.label] = at);
    let mut loops = vec![None; blocks.len()];
    for item in blocks.iter().flat_map(|block| &block.items) {
        if let Item::Pad(Pad { purpose: purpose @ Purpose::Loop { top, bottom }, .. }) = *item {
            let body = &blocks[index[top]..=index[bottom]];
            let needed = body
                .iter()
                .flat_map(|block| &block.items)
                .map(Item::size)
                .sum::<u32>()
                .div_ceil(BOUNDARY)
                .max(1);
            if needed <= MAX_LOOP_BLOCKS {
                loops[index[top]..=index[bottom]]
                    .fill(Some((purpose, body[0].weight * BLOCK_COST / f64::from(1 << (needed - 1)))));
            }
        }
    }
    loops
}

fn divide(func: &Function, blocks: &[Block], max_prefixes: u8) -> (Vec<Step>, Vec<Part>) {
    let (loops, mut steps, mut parts) = (loops_of(func, blocks), Vec::new(), Vec::new());
    let mut serves = Vec::new();
    for (at, block) in blocks.iter().enumerate() {
        let items = &block.items[..];
        let back_edge =
            |top| items.iter().rposition(|item| matches!(item, Item::Jump(jump) if jump.target == top));
        let (mut starts_loop, loop_end) = match loops[at] {
            Some((Purpose::Loop { top, bottom }, _)) => (
                top == block.label,
                back_edge(top).filter(|_| bottom == block.label).map_or(usize::MAX, |jump| jump + 1),
            ),
            _ => (false, 0),
        };
        let mut add = |range: Range<usize>, growth, reason: Option<Purpose>| {
            let size = items[range.clone()].iter().map(Item::size).sum();
            // Padding at a loop's top would be part of the loop, and there is a place for it just before.
            if starts_loop && size == 0 {
                return;
            }
            let block_cost = loops[at].filter(|_| range.start < loop_end).map_or(0.0, |(_, cost)| cost);
            serves.push(loops[at].filter(|_| starts_loop).map(|(purpose, _)| purpose).or(reason));
            steps.push(Step {
                size,
                weight: block.weight,
                growth,
                block_cost,
                starts_loop: std::mem::take(&mut starts_loop),
            });
            parts.push(Part { block: at, items: range, purpose: Purpose::Branch });
        };
        let mut done = 0usize;
        for unit in branch_units(items).chain(std::iter::once(items.len()..items.len())) {
            let prefixes: u32 =
                items[done..unit.start].iter().map(|item| item.room_for_prefixes(max_prefixes)).sum();
            let is_hidden = done > 0 && !items[done - 1].falls_through();
            add(done..unit.start, if is_hidden { Growth::Hidden } else { Growth::Plain { prefixes } }, None);
            if let Some(last) = items[unit.clone()].last() {
                let avoids_hit = matches!(items[..unit.start].last(), Some(Item::Pad(pad)) if pad.purpose == Purpose::Branch);
                let longer = if let Item::Jump(jump) = last { jump.long_size() - jump.size() } else { 0 };
                add(
                    unit.clone(),
                    Growth::Branch { longer, avoids_hit },
                    avoids_hit.then_some(Purpose::Branch),
                );
            }
            done = unit.end;
        }
    }
    // Growth is booked to the next thing that was reserved for.
    let mut next = Purpose::Branch;
    for (part, reason) in parts.iter_mut().zip(serves).rev() {
        part.purpose = next;
        next = reason.unwrap_or(next);
    }
    (steps, parts)
}

fn grow(block: &mut Block, part: &Part, step: &Step, mut extra: u32, max_prefixes: u8) {
    for item in block.items[part.items.clone()].iter_mut().rev() {
        let room = item.room_for_prefixes(max_prefixes).min(extra);
        match (step.growth, item) {
            (Growth::Branch { .. }, Item::Jump(jump)) => return jump.lengthen_as_padding(),
            (Growth::Plain { .. }, Item::Inst(inst)) => {
                inst.add_prefixes(room);
                extra -= room;
            }
            _ => {}
        }
    }
    if extra > 0 {
        block.items.insert(part.items.end, Item::Pad(Pad::unreserved(part.purpose, extra)));
    }
}

/// If a short jump of `padded` does not reach: makes long, in `plain`, those that do not with `margin` to spare.
fn lengthen_far_jumps(func: &Function, padded: &[Block], plain: &mut [Block], margin: i64) -> bool {
    let (offsets, mut end, mut slacks) = (func.offsets(padded), 0, Vec::new());
    for item in padded.iter().flat_map(|block| &block.items) {
        end += i64::from(item.size());
        if let Item::Jump(jump) = item {
            let distance =
                offsets[jump.target].filter(|_| jump.is_short).map(|target| i64::from(target) - end);
            slacks.push(distance.map_or(i64::MAX, |distance| (distance + 128).min(127 - distance)));
        }
    }
    if slacks.iter().all(|&slack| slack >= 0) {
        return false;
    }
    let jumps = plain.iter_mut().flat_map(|block| &mut block.items);
    let jumps = jumps.filter_map(|item| if let Item::Jump(jump) = item { Some(jump) } else { None });
    jumps.zip(slacks).for_each(|(jump, slack): (&mut Jump, i64)| jump.is_short &= slack >= margin);
    true
}
