//! The command line.

mod common;
mod diff;
mod inspect;
mod opt;
mod passes;
mod run;
mod study;
mod test;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use annotate_snippets::Renderer;
use clap::{Parser, Subcommand};

use crate::error::{Error, Result};
use crate::pipeline::Registry;
use crate::runtime::{self, Ending};

/// A case or a check has failed.
const FINDING: u8 = 1;
const BAD_INPUT: u8 = 2;

/// Runs compiler passes over .NET programs or text IR, and measures what they gain.
#[derive(Parser)]
#[command(name = "passlab", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// The number of threads [default: one per core]
    #[arg(long, short, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
}

#[derive(Subcommand)]
enum Command {
    /// Compile a program and run it
    Run(run::Run),
    /// Print the IR as it stands before `lower`
    Opt(opt::Opt),
    /// Print the machine code with its weights and costs, or write an ELF object
    Asm(inspect::Asm),
    /// Print the Perf Score of each method and of the program
    Score(inspect::Score),
    /// Rank what one config, build or listing changes against another
    Diff(diff::Diff),
    /// Run an ablation study, and credit each pass with its share of the gain
    Study(study::Study),
    /// Run case files
    Test(test::Test),
    /// List the passes, with their options and defaults
    Passes(passes::Passes),
    #[command(name = runtime::CHILD_COMMAND, hide = true)]
    Child { job: PathBuf },
}

/// Runs the `passlab` command line with the passes of `registry`.
///
/// Call it first thing in `main`: compiled programs run in a child process, which is this executable again.
pub fn main(registry: &Registry) -> ExitCode {
    let Arguments { command, jobs } = Arguments::parse();
    if let Command::Child { job } = &command {
        let Err(error) = runtime::serve_parent(job);
        return fail(&error.into(), Ending::FAILURE_CODE as u8);
    }
    // `run` leaves every other code to the program.
    let failure = if matches!(command, Command::Run(_)) { Ending::FAILURE_CODE as u8 } else { BAD_INPUT };
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(jobs.unwrap_or(0).into()).stack_size(256 << 20).build();
    let result = pool
        .map_err(|error| Error::new(error.to_string()))
        .and_then(|pool| pool.install(|| execute(command, registry)));
    result.map_or_else(|error| fail(&error, failure), ExitCode::from)
}

fn execute(command: Command, registry: &Registry) -> Result<u8> {
    match command {
        Command::Run(command) => command.execute(registry),
        Command::Study(command) => command.execute(registry),
        Command::Test(command) => command.execute(registry),
        Command::Opt(command) => command.execute(registry).map(|()| 0),
        Command::Asm(command) => command.execute(registry).map(|()| 0),
        Command::Score(command) => command.execute(registry).map(|()| 0),
        Command::Diff(command) => command.execute(registry).map(|()| 0),
        Command::Passes(command) => command.execute(registry).map(|()| 0),
        Command::Child { .. } => unreachable!("the child needs no threads, and has been served"),
    }
}

fn fail(error: &Error, code: u8) -> ExitCode {
    tell(&(error.render(&Renderer::styled()) + "\n"));
    ExitCode::from(code)
}

/// Writes a result. A reader that has gone, as `head` does, is no error.
fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes a diagnostic. If that fails, there is nowhere left to say so.
fn tell(text: &str) {
    anstream::stderr().write_all(text.as_bytes()).ok();
}
