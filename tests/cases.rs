//! Runs every case file under `testdata/` through `passlab test`.

use std::path::Path;
use std::process::Command;

fn case(path: &Path) -> datatest_stable::Result<()> {
    let output = Command::new(env!("CARGO_BIN_EXE_passlab")).arg("test").arg(path).output()?;
    if output.status.success() {
        return Ok(());
    }
    // Printed rather than returned, which would escape the diff's line breaks.
    print!("{}{}", String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    Err("the case failed".into())
}

datatest_stable::harness! {
    { test = case, root = "testdata", pattern = r"^(?!frozen/.*(results|profiled)).*\.(ir|cs|x64)$" },
    { test = case, root = "workloads", pattern = r"\.cs$" },
    { test = case, root = "examples", pattern = r"^[^/]*\.ir$" },
}
