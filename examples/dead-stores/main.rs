//! `dead-stores`: removes a store that a later one overwrites before anything can see it.
//!
//! ```text
//! store.i64 %p, %a            =>    store.i64 %p, %b
//! store.i64 %p, %b
//! ```
//!
//! Sound: only pure instructions and other stores lie between the two, so nothing reads memory or throws.

use passlab::ir::{Function, Op};
use passlab::pipeline::{Context, FunctionPass, Pass};
use serde::{Deserialize, Serialize};

/// Its fields are the pass's options.
#[derive(Serialize, Deserialize)]
struct DeadStores {
    /// How many later stores each one is compared with.
    window: usize,
}

impl Default for DeadStores {
    fn default() -> Self {
        Self { window: 16 }
    }
}

impl Pass for DeadStores {
    const NAME: &'static str = "dead-stores";
    const SUMMARY: &'static str = "removes stores that are overwritten unseen";
}

impl FunctionPass for DeadStores {
    fn run(&self, func: &mut Function, cx: &mut Context) -> bool {
        let mut removed = 0;
        for block in func.blocks().to_vec() {
            let (mut kept, mut later) = (Vec::new(), Vec::new());
            for &inst in func.insts(block).iter().rev() {
                match func[inst].op {
                    Op::Store(scalar) => {
                        let target = (scalar, func[inst].args[0]);
                        if later.iter().rev().take(self.window).any(|other| *other == target) {
                            removed += 1;
                            continue;
                        }
                        later.push(target);
                    }
                    op if op.is_pure() => {}
                    _ => later.clear(),
                }
                kept.push(inst);
            }
            kept.reverse();
            *func.insts_mut(block) = kept;
        }
        cx.count("stores", removed);
        removed > 0
    }
}

fn main() -> std::process::ExitCode {
    passlab::main(&passlab::built_in_passes().function::<DeadStores>())
}
