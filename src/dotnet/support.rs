//! Builds the support library from its C# sources, which are part of this executable.

use std::path::PathBuf;

use super::metadata::Assembly;
use super::sdk::{Compilation, Sdk, cached};
use crate::error::Result;
use crate::source::Source;

macro_rules! sources {
    ($($name:literal),*) => {
        vec![$(Source::new(concat!("support/", $name), include_str!(concat!("../../support/", $name)))),*]
    };
}

/// The library uses the core library's private members, so it is compiled against a copy in which they are public.
pub(super) fn build(sdk: &Sdk, core: &Assembly) -> Result<PathBuf> {
    let key = blake3::hash(
        format!(
            "{:?}",
            (&sdk.framework, sdk.framework.metadata()?.modified().ok(), env!("CARGO_PKG_VERSION"))
        )
        .as_bytes(),
    );
    let public_core = cached(key, "PublicCoreLib.dll", |path| Ok(std::fs::write(path, core.publicized()?)?))?;
    let sources = sources![
        "Activation.cs",
        "Arrays.cs",
        "Collections.cs",
        "Console.cs",
        "Delegates.cs",
        "Enums.cs",
        "Exceptions.cs",
        "Memory.cs",
        "Objects.cs",
        "PerType.cs",
        "Platform.cs",
        "Startup.cs",
        "Threading.cs",
        "Types.cs",
        "Vm.cs"
    ];
    sdk.compile(&Compilation {
        name: "Passlab.Support",
        is_program: false,
        sources,
        references: vec![public_core],
    })
}

/// What programs can use of passlab's own.
pub(super) fn build_public(sdk: &Sdk) -> Result<PathBuf> {
    let (sources, references) = (sources!["public/Factories.cs"], sdk.reference_assemblies()?);
    sdk.compile(&Compilation { name: "Passlab.Factories", is_program: false, sources, references })
}
