//! Turns an input file of any kind into a module.

use std::path::{Path, PathBuf};

use crate::dotnet;
use crate::error::{Error, Result, Source};
use crate::ir::{self, Module};
use crate::listings::Listing;
use crate::machine::Model;

/// Whether all the code that can run is known.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum World {
    Closed,
    Open,
}

/// How input is read.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    /// Tables of substitutes, which come before the built-in one.
    pub substitutes: Vec<PathBuf>,
    /// Without one, an input with an entry point is closed.
    pub world: Option<World>,
    /// More folders in which assemblies are looked for.
    pub references: Vec<PathBuf>,
    /// If there are any: the assemblies whose methods may be inlined, and whose types may be changed.
    pub rewrite_only: Vec<String>,
}

#[derive(Clone)]
pub(crate) enum Input {
    Ir(Module),
    Machine(Listing),
}

impl Input {
    /// `model` gives a listing its weights.
    pub fn load(path: &Path, options: &Options, model: &Model) -> Result<Self> {
        if Listing::is_one(path) {
            Listing::read(path, model).map(Self::Machine)
        } else {
            load(path, options).map(Self::Ir)
        }
    }

    pub fn module(&self) -> &Module {
        match self {
            Input::Ir(module) | Input::Machine(Listing { module, .. }) => module,
        }
    }
}

pub(crate) fn load(path: &Path, options: &Options) -> Result<Module> {
    path.metadata().map_err(|error| Error::io("read", path, error))?;
    options.references.iter().try_for_each(|folder| {
        folder.read_dir().map(drop).map_err(|error| Error::io("list", folder, error))
    })?;
    let mut module = match extension(path).as_str() {
        "ir" => parse(&Source::read(path)?),
        "cs" => dotnet::import_source(path, options),
        "dll" | "exe" => dotnet::import_assembly(path, options),
        _ if Listing::is_one(path) => Err(Error::new(format!(
            "{} is machine code, which only `asm`, `score` and `diff` read",
            path.display()
        ))),
        _ => Err(Error::new(format!("{} is not an `.ir`, `.cs` or `.dll` file", path.display()))),
    }?;
    match (options.world, module.decls().entry) {
        (Some(World::Closed), None) => {
            return Err(Error::new(format!(
                "{} has no entry point, so its world cannot be closed",
                path.display()
            )));
        }
        (Some(World::Open), Some(_)) => {
            let decls = module.decls_mut();
            decls.entry = None;
            decls.functions.values_mut().iter_mut().for_each(|decl| decl.is_exported = true);
        }
        _ => {}
    }
    Ok(module)
}

/// In lower case, and empty if there is none.
pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub(crate) fn parse(source: &Source) -> Result<Module> {
    ir::parse(&source.text).map_err(|error| source.error(error.span, error.message))
}
