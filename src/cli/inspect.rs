//! `asm` and `score`.

use std::path::PathBuf;

use clap::Args;

use super::common::{Common, Format};
use super::print;
use crate::emit::write_elf;
use crate::error::{Error, Result};
use crate::pipeline::Registry;
use crate::report::{Scores, json, listing};

#[derive(Args)]
pub(super) struct Asm {
    #[command(flatten)]
    common: Common,
    /// Write an ELF object instead of a listing
    #[arg(short, long, value_name = "FILE.o")]
    output: Option<PathBuf>,
}

impl Asm {
    pub fn execute(self, registry: &Registry) -> Result<()> {
        let build = self.common.build(registry)?;
        let Some(path) = &self.output else {
            let text = listing(&build, &self.common.filter())?;
            return print(&if self.common.format == Format::Json {
                json(serde_json::json!({ "listing": text }))
            } else {
                text
            });
        };
        if path
            .canonicalize()
            .is_ok_and(|output| self.common.input.canonicalize().is_ok_and(|input| input == output))
        {
            return Err(Error::new(format!("{} is the input, and would be overwritten", path.display())));
        }
        let bytes = write_elf(&build.emitted.image)
            .map_err(|error| Error::new(format!("cannot make the object: {error}")))?;
        std::fs::write(path, bytes).map_err(|error| Error::io("write", path, error))
    }
}

#[derive(Args)]
pub(super) struct Score {
    #[command(flatten)]
    common: Common,
}

impl Score {
    pub fn execute(self, registry: &Registry) -> Result<()> {
        let scores = Scores::of(&self.common.build(registry)?)?.filtered(&self.common.filter());
        print(&if self.common.format == Format::Json { json(scores) } else { scores.to_string() })
    }
}
