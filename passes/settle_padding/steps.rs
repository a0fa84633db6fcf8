//! Layout as a shortest path. Code is a row of steps, each of which can grow by some bytes at some cost. Whether a
//! branch is hit, and whether a loop crosses a boundary, depends only on offsets modulo 32. So there are 32 states
//! between two steps, and the cheapest way through is found in linear time.

use crate::machine::erratum::{BOUNDARY, is_hit};

const STATES: usize = BOUNDARY as usize;
/// As in the default Perf Score.
const BYTE_COST: f64 = 0.1;
const NOP_COST: f64 = 0.25;
const LONGEST_NOP: u32 = 9;
/// Growth that is decoded costs a trifle more than growth that is jumped over.
const DECODE_COST: f64 = 0.001;

#[derive(Clone, Copy, Debug)]
pub(super) enum Growth {
    /// This many bytes can be prefixes. More are NOPs at the step's end.
    Plain { prefixes: u32 },
    /// Nothing runs it.
    Hidden,
    /// A branch or a fused pair, whose long form has this many more bytes, or 0.
    Branch { longer: u32, avoids_hit: bool },
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    pub size: u32,
    pub weight: f64,
    pub growth: Growth,
    /// In an aligned loop: what each 32-byte block costs that it makes the loop enter. Else 0.
    pub block_cost: f64,
    /// Whether it is the first of its loop, so that starting on a boundary enters no further block.
    pub starts_loop: bool,
}

impl Step {
    pub fn choices(&self) -> impl Iterator<Item = u32> + use<> {
        let (last, stride) = match self.growth {
            Growth::Branch { longer, .. } => (longer, longer.max(1)),
            _ => (BOUNDARY - 1, 1),
        };
        (0..=last).step_by(stride as usize)
    }

    fn growth_cost(&self, extra: u32) -> f64 {
        let run = match self.growth {
            Growth::Plain { prefixes } => {
                NOP_COST * f64::from(extra.saturating_sub(prefixes).div_ceil(LONGEST_NOP))
            }
            Growth::Hidden => return BYTE_COST * f64::from(extra),
            Growth::Branch { .. } => 0.0,
        };
        (BYTE_COST + DECODE_COST) * f64::from(extra) + self.weight * run
    }

    /// Infinite where a branch is hit.
    fn place_cost(&self, offset: u32, extra: u32) -> f64 {
        let size = self.size + extra;
        if matches!(self.growth, Growth::Branch { avoids_hit: true, .. }) && is_hit(offset, size) {
            return f64::INFINITY;
        }
        let first = offset + u32::from(self.starts_loop);
        self.block_cost
            * f64::from((offset + size).div_ceil(BOUNDARY).saturating_sub(first.div_ceil(BOUNDARY)))
    }
}

/// The cost of a layout that starts at `offset`, and in which each step grows as `extras` says.
pub(super) fn cost(steps: &[Step], mut offset: u32, extras: &[u32]) -> f64 {
    let costs = steps.iter().zip(extras).map(|(step, &extra)| {
        offset += step.size + extra;
        step.growth_cost(extra) + step.place_cost(offset - step.size - extra, extra)
    });
    costs.sum()
}

/// The cheapest layout: one of `starts`, and what each step grows by. `None` if a hit cannot be avoided.
pub(super) fn solve(steps: &[Step], starts: &[u32]) -> Option<(u32, Vec<u32>)> {
    let mut costs = [f64::INFINITY; STATES];
    starts.iter().for_each(|&start| costs[start as usize] = 0.0);
    let mut chosen: Vec<[u8; STATES]> = Vec::with_capacity(steps.len());
    for step in steps {
        let (mut next, mut extras) = ([f64::INFINITY; STATES], [0; STATES]);
        let is_place_free = step.block_cost == 0.0 && !matches!(step.growth, Growth::Branch { .. });
        for extra in step.choices() {
            let growth = step.growth_cost(extra);
            for (offset, &before) in (0..).zip(&costs) {
                let total =
                    before + growth + if is_place_free { 0.0 } else { step.place_cost(offset, extra) };
                let end = (offset + step.size + extra) as usize % STATES;
                if total < next[end] {
                    (next[end], extras[end]) = (total, extra as u8);
                }
            }
        }
        costs = next;
        chosen.push(extras);
    }
    let mut state = (0..STATES)
        .filter(|&state| costs[state].is_finite())
        .min_by(|&a, &b| costs[a].total_cmp(&costs[b]))?;
    let backwards = steps.iter().zip(&chosen).rev().map(|(step, extras)| {
        let extra = u32::from(extras[state]);
        state = (state as u32).wrapping_sub(step.size + extra) as usize % STATES;
        extra
    });
    let mut extras: Vec<u32> = backwards.collect();
    extras.reverse();
    Some((state as u32, extras))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn least_by_search(steps: &[Step], start: u32, extras: &mut Vec<u32>) -> f64 {
        let Some(step) = steps.get(extras.len()) else { return cost(steps, start, extras) };
        let with = |extra| {
            extras.push(extra);
            let least = least_by_search(steps, start, extras);
            extras.pop();
            least
        };
        step.choices().map(with).fold(f64::INFINITY, f64::min)
    }

    #[test]
    fn no_layout_of_a_small_function_is_cheaper() {
        let (mut random, mut padded) = (fastrand::Rng::with_seed(5), 0);
        for _ in 0..60 {
            let top = random.usize(0..8);
            let step = |index: usize| {
                let growth = match index % 2 {
                    1 => Growth::Branch {
                        longer: [0, 3, 4][random.usize(0..3)],
                        avoids_hit: random.u8(0..4) > 0,
                    },
                    _ if random.u8(0..4) == 0 => Growth::Hidden,
                    _ => Growth::Plain { prefixes: random.u32(0..7) },
                };
                let (size, weight) = (
                    random.u32(1..if index % 2 == 1 { 14 } else { 30 }),
                    [0.5, 1.0, 8.0][random.usize(0..3)],
                );
                Step {
                    size,
                    weight,
                    growth,
                    block_cost: if index >= top { 2.4 } else { 0.0 },
                    starts_loop: index == top,
                }
            };
            let steps: Vec<Step> = (0..6).map(step).collect();
            let (start, extras) = solve(&steps, &[0, 16]).expect("padding precedes each branch");
            let least =
                least_by_search(&steps, 0, &mut Vec::new()).min(least_by_search(&steps, 16, &mut Vec::new()));
            assert!((cost(&steps, start, &extras) - least).abs() < 1e-9, "{steps:?}");
            padded += usize::from(extras.iter().any(|&extra| extra > 0));
        }
        assert!(padded >= 10, "only {padded} of the functions needed padding");
    }
}
