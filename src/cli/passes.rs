//! `passes`.

use clap::Args;
use serde_json::json;

use super::common::Format;
use super::print;
use crate::error::Result;
use crate::pipeline::Registry;
use crate::report;

#[derive(Args)]
pub(super) struct Passes {
    /// The form of the list
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl Passes {
    pub fn execute(self, registry: &Registry) -> Result<()> {
        let entries = registry.entries().iter();
        if self.format == Format::Json {
            let passes = entries.map(|pass| {
                json!({ "name": pass.name, "required": pass.is_required(), "summary": pass.summary, "options": pass.defaults })
            });
            return print(&report::json(json!({ "passes": passes.collect::<Vec<_>>() })));
        }
        let lines = entries.map(|pass| {
            let options: String =
                pass.defaults.iter().map(|(key, value)| format!("{:20}{key} = {value}\n", "")).collect();
            format!(
                "{:17} {}{}\n{options}",
                pass.name,
                pass.summary,
                if pass.is_required() { " (required)" } else { "" }
            )
        });
        print(&lines.collect::<String>())
    }
}
