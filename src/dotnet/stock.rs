//! Runs a program on stock .NET, as the oracle for behaviour and as the peer for time.

use std::path::{Path, PathBuf};

use std::time::Duration;

use super::sdk::{Compilation, MAJOR_VERSION, Sdk};
use super::support;
use crate::error::{Error, Result};
use crate::runtime::{Ending, Host, Outcome, Settings};
use crate::source::Source;

/// As in `support/Stock.cs`.
const TIMED_OUT: i32 = 124;

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::Display)]
pub(crate) enum Tiering {
    /// As .NET comes: with tiers and dynamic PGO.
    #[strum(serialize = "dotnet")]
    Tiered,
    /// `DOTNET_TieredCompilation=0`.
    #[strum(serialize = "dotnet-untiered")]
    Untiered,
}

pub(crate) struct Stock {
    sdk: Sdk,
    host: PathBuf,
    /// Holds the host's runtime config, and for a C# file its assembly.
    folder: tempfile::TempDir,
    assembly: PathBuf,
}

impl Stock {
    /// The name of the installed framework's folder, which is its version.
    pub fn version() -> Option<String> {
        Some(Sdk::find().ok()?.framework.file_name()?.to_string_lossy().into_owned())
    }

    /// `input` is an assembly or C#.
    pub fn new(input: &Path) -> Result<Self> {
        let (sdk, folder) = (Sdk::find()?, tempfile::tempdir()?);
        let (sources, references) = (
            vec![Source::new("support/Stock.cs", include_str!("../../support/Stock.cs"))],
            sdk.reference_assemblies()?,
        );
        let host =
            sdk.compile(&Compilation { name: "Passlab.Stock", is_program: true, sources, references })?;
        let framework =
            serde_json::json!({ "name": "Microsoft.NETCore.App", "version": format!("{MAJOR_VERSION}.0.0") });
        std::fs::write(
            folder.path().join("config.json"),
            serde_json::json!({ "runtimeOptions": { "framework": framework } }).to_string(),
        )?;
        let mut assembly = std::path::absolute(super::locate(input)?)?;
        if crate::source::extension(input) == "cs" {
            let public = support::build_public(&sdk)?;
            for file in [sdk.compile_file(input, std::slice::from_ref(&public))?, public].iter().rev() {
                assembly = folder.path().join(file.file_name().unwrap_or_default());
                std::fs::copy(file, &assembly)?;
            }
        }
        Ok(Self { sdk, host, folder, assembly })
    }

    /// The output and the ending are those of the first call of `Main`. The time and the bytes are those of the last
    /// one, after `warming`.
    pub fn run(&self, settings: &Settings, tiering: Tiering, warming: Duration) -> Result<Outcome> {
        let report = tempfile::NamedTempFile::new_in(&self.folder)?;
        // Without tiers there is nothing to wait for, once the first runs have compiled the code.
        let warming = if tiering == Tiering::Tiered { warming } else { warming / 10 };
        let seconds = [warming, settings.time_limit.unwrap_or(Duration::from_secs(86_400))]
            .map(|time| time.as_secs_f64().to_string());
        let mut command = self.sdk.dotnet();
        command.args(["exec", "--runtimeconfig"]).args([
            &self.folder.path().join("config.json"),
            &self.host,
            report.path(),
            &self.assembly,
        ]);
        command.args(seconds).args(&settings.args);
        command.env("DOTNET_TieredCompilation", if tiering == Tiering::Tiered { "1" } else { "0" });
        let run = command.output().map_err(|error| Error::io("run", &self.sdk.root.join("dotnet"), error))?;
        let figures: Vec<u64> = std::fs::read_to_string(report)?.split(' ').flat_map(str::parse).collect();
        let ending = match run.status.code() {
            Some(TIMED_OUT) if figures.is_empty() => Ending::TimedOut,
            Some(code) => Ending::Exited(code),
            None => Ending::Aborted(String::from_utf8_lossy(&run.stderr).into_owned()),
        };
        let measured =
            figures.first().zip(figures.last()).map(|(&bytes, &time)| (Duration::from_nanos(time), bytes));
        Ok(Outcome {
            output: run.stdout,
            errors: run.stderr,
            measured,
            ..Host::new(settings).finish(ending, 0)
        })
    }
}
