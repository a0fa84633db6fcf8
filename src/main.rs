//! The `passlab` command, with the built-in passes.

// Passes allocate many small vectors from several threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    passlab::main(&passlab::built_in_passes())
}
