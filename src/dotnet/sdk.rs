//! Finds .NET, and compiles C# with its compiler. Results are cached by the hash of what went in.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::error::{Error, Result};
use crate::source::Source;

/// The class library's insides, on which the substitutes rely, are those of this major version.
pub(super) const MAJOR_VERSION: u16 = 10;
const HOW_TO_INSTALL: &str = "install the .NET 10 SDK, and set DOTNET_ROOT or put `dotnet` on the PATH";
/// What a new project has without saying so.
const IMPLICIT_USINGS: &str =
    "global using System; global using System.Collections.Generic; global using System.IO;
    global using System.Linq; global using System.Net.Http; global using System.Threading; global using System.Threading.Tasks;";

pub(super) struct Sdk {
    pub root: PathBuf,

    /// The folder of the shared framework.
    pub framework: PathBuf,
}

/// One run of the C# compiler.
pub(super) struct Compilation<'a> {
    pub name: &'a str,
    pub is_program: bool,
    pub sources: Vec<Source>,
    pub references: Vec<PathBuf>,
}

pub(super) fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> =
        folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The subfolder with the highest version among those of our major version.
fn newest(folder: &Path) -> Option<PathBuf> {
    let version = |path: &PathBuf| -> Vec<u32> {
        path.file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .split(['.', '-'])
            .map_while(|part| part.parse().ok())
            .collect()
    };
    entries(folder)
        .into_iter()
        .filter(|path| version(path).first() == Some(&MAJOR_VERSION.into()))
        .max_by_key(version)
}

/// The file `name` in the cache, which `make` writes to the path that it is given if it is not there yet.
/// A PDB beside it is kept too.
pub(super) fn cached(
    key: blake3::Hash,
    name: &str,
    make: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let cache =
        dirs::cache_dir().ok_or_else(|| Error::new("there is no folder for a cache; set XDG_CACHE_HOME"))?;
    let folder = cache.join("passlab").join(&key.to_hex()[..32]);
    let path = folder.join(name);
    if !path.exists() {
        let unwritable = |error| {
            Error::new(format!(
                "cannot write to the cache {} (XDG_CACHE_HOME moves it): {error}",
                folder.display()
            ))
        };
        let scratch = std::fs::create_dir_all(&folder)
            .and_then(|()| tempfile::tempdir_in(&folder))
            .map_err(unwritable)?;
        let made = scratch.path().join(name);
        make(&made)?;
        if made.with_extension("pdb").exists() {
            std::fs::rename(made.with_extension("pdb"), path.with_extension("pdb")).map_err(unwritable)?;
        }
        // Renaming is atomic, so another process sees the whole file or none.
        std::fs::rename(made, &path).map_err(unwritable)?;
    }
    Ok(path)
}

impl Sdk {
    /// Looks in `DOTNET_ROOT`, and then beside the `dotnet` on the `PATH`.
    pub fn find() -> Result<Self> {
        let named = std::env::var_os("DOTNET_ROOT").filter(|root| !root.is_empty()).map(PathBuf::from);
        let on_path =
            which::which("dotnet").ok().and_then(|path| Some(path.canonicalize().ok()?.parent()?.to_owned()));
        let roots: Vec<PathBuf> = named.into_iter().chain(on_path).collect();
        let frameworks = |root: &Path| root.join("shared/Microsoft.NETCore.App");
        let found = roots.iter().find_map(|root| {
            Some(Self { framework: newest(&frameworks(root))?, root: std::path::absolute(root).ok()? })
        });
        found.ok_or_else(|| {
            let others: Vec<String> = roots
                .iter()
                .flat_map(|root| entries(&frameworks(root)))
                .map(|path| path.display().to_string())
                .collect();
            Error::new(match (&roots[..], &others[..]) {
                ([], _) => format!(".NET was not found; {HOW_TO_INSTALL}"),
                ([root, ..], []) => format!("there is no .NET in {}; {HOW_TO_INSTALL}", root.display()),
                _ => format!(
                    "only .NET {MAJOR_VERSION} is supported, and there is {}; {HOW_TO_INSTALL}",
                    others.join(", ")
                ),
            })
        })
    }

    /// The `dotnet` command. It needs no ICU this way.
    pub fn dotnet(&self) -> Command {
        let mut command = Command::new(self.root.join("dotnet"));
        command.env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1").stdin(std::process::Stdio::null());
        command
    }

    fn part(&self, folder: &str, inside: &str) -> Result<PathBuf> {
        let path =
            newest(&self.root.join(folder)).map(|version| version.join(inside)).filter(|path| path.exists());
        path.ok_or_else(|| {
            Error::new(format!(
                "the .NET in {} is a runtime without an SDK; {HOW_TO_INSTALL}",
                self.root.display()
            ))
        })
    }

    /// What programs are compiled against.
    pub fn reference_assemblies(&self) -> Result<Vec<PathBuf>> {
        let folder = self.part("packs/Microsoft.NETCore.App.Ref", &format!("ref/net{MAJOR_VERSION}.0"))?;
        Ok(entries(&folder)
            .into_iter()
            .filter(|path| path.extension().is_some_and(|extension| extension == "dll"))
            .collect())
    }

    /// Compiles a user's file, as a program if it has an entry point.
    pub fn compile_file(&self, path: &Path, extra_references: &[PathBuf]) -> Result<PathBuf> {
        const NO_ENTRY_POINT: &str = "CS5001";
        const AMBIGUOUS: [&str; 2] = ["CS0104", "CS0121"];
        let name = path
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
        let references = [self.reference_assemblies()?, extra_references.to_vec()].concat();
        let sources = vec![Source::read(path)?, Source::new("implicit usings", IMPLICIT_USINGS)];
        let mut compilation = Compilation { name: &name, is_program: true, sources, references };
        loop {
            match self.compile(&compilation) {
                Err(error) if compilation.is_program && error.message().contains(NO_ENTRY_POINT) => {
                    compilation.is_program = false
                }
                // A file from a project without implicit usings may have names that clash with theirs.
                Err(error)
                    if compilation.sources.len() > 1
                        && AMBIGUOUS.iter().any(|code| error.message().contains(code)) =>
                {
                    compilation.sources.truncate(1)
                }
                result => return result,
            }
        }
    }

    /// Returns the path of the assembly.
    pub fn compile(&self, compilation: &Compilation) -> Result<PathBuf> {
        let compiler = self.part("sdk", "Roslyn/bincore/csc.dll")?;
        let target = if compilation.is_program { "-target:exe" } else { "-target:library" };
        let options = [
            target,
            "-nologo",
            "-noconfig",
            "-nostdlib",
            "-optimize",
            "-unsafe",
            "-deterministic",
            "-debug:portable",
            "-warn:0",
            "-nullable:annotations",
            "-utf8output",
        ];
        let texts: Vec<&str> = compilation.sources.iter().map(|source| &*source.text).collect();
        let versions: Vec<_> = compilation
            .references
            .iter()
            .map(|path| (path, path.metadata().and_then(|file| file.modified()).ok()))
            .collect();
        let key = blake3::hash(format!("{:?}", (&compiler, options, texts, versions)).as_bytes());
        cached(key, &format!("{}.dll", compilation.name), |output| {
            // The compiler reads commas and quotes in paths as syntax, so it gets plain names in a folder of its own.
            let folder = output.parent().expect("the output is in a folder");
            let mut arguments: Vec<OsString> = vec![format!("-out:{}.dll", compilation.name).into()];
            for (index, source) in compilation.sources.iter().enumerate() {
                std::fs::write(folder.join(format!("{index}.cs")), format!("\u{feff}{}", source.text))?;
                arguments.push(format!("{index}.cs").into());
            }
            for (index, reference) in compilation.references.iter().enumerate() {
                std::os::unix::fs::symlink(
                    std::path::absolute(reference)?,
                    folder.join(format!("{index}.reference")),
                )?;
                arguments.push(format!("-reference:{index}.reference").into());
            }
            let mut command = self.dotnet();
            command.arg(&compiler).args(options).args(arguments).current_dir(folder);
            let run = command.output().map_err(|error| Error::io("run", &self.root.join("dotnet"), error))?;
            if run.status.success() {
                Ok(())
            } else {
                Err(compile_error(compilation, &String::from_utf8_lossy(&[run.stdout, run.stderr].concat())))
            }
        })
    }
}

/// The compiler's messages, with the files' real names.
fn compile_error(compilation: &Compilation, messages: &str) -> Error {
    let renamed = messages.lines().map(|line| {
        let known = line
            .split_once(".cs(")
            .and_then(|(index, rest)| Some((compilation.sources.get(index.parse::<usize>().ok()?)?, rest)));
        known.map_or_else(|| line.to_owned(), |(source, rest)| format!("{}({rest}", source.name))
    });
    Error::new(format!(
        "{} does not compile:\n{}",
        compilation.sources[0].name,
        renamed.collect::<Vec<_>>().join("\n")
    ))
}
