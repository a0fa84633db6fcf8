//! `config`.

use clap::Args;

use super::common::Format;
use super::pipeline_flags::PipelineFlags;
use super::print;
use crate::error::Result;
use crate::pipeline::Registry;
use crate::report::json;
use crate::source::Source;

#[derive(Args)]
pub(super) struct Config {
    /// The config, as for `-c`
    #[arg(value_name = "CONFIG", conflicts_with = "config")]
    name: Option<String>,
    /// Print the JSON Schema of configs instead, for an editor
    #[arg(long)]
    schema: bool,
    /// The form of the config; `text` is TOML
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    flags: PipelineFlags,
}

impl Config {
    pub fn execute(self, registry: &Registry) -> Result<()> {
        if self.schema {
            return print(&format!("{:#}\n", registry.schema()));
        }
        let config =
            self.flags.config_of(registry, self.name.as_deref().unwrap_or(self.flags.config_name()), true)?;
        config.build(registry)?;
        let text = config.to_toml(registry, &|path| {
            std::path::absolute(path).unwrap_or(path.into()).display().to_string()
        });
        if self.format == Format::Text {
            return print(&text);
        }
        let mut table: toml::Table = Source::new("the resolved config", &text).toml()?;
        table.remove("format");
        print(&json(table))
    }
}
