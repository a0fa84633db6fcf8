//! Turns an input file of any kind into a module.

use std::path::{Path, PathBuf};

use crate::dotnet;
use crate::error::{Error, Result, Source};
use crate::ir::{self, Module};

/// How .NET input is read.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    /// Tables of substitutes, which come before the built-in one.
    pub substitutes: Vec<PathBuf>,
}

pub(crate) fn load(path: &Path, options: &Options) -> Result<Module> {
    path.metadata().map_err(|error| Error::io("read", path, error))?;
    match extension(path).as_str() {
        "ir" => parse(&Source::read(path)?),
        "cs" => dotnet::import_source(path, &options.substitutes),
        "dll" | "exe" => dotnet::import_assembly(path, &options.substitutes),
        _ => Err(Error::new(format!("{} is not an `.ir`, `.cs` or `.dll` file", path.display()))),
    }
}

/// In lower case, and empty if there is none.
pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub(crate) fn parse(source: &Source) -> Result<Module> {
    ir::parse(&source.text).map_err(|error| source.error(error.span, error.message))
}
