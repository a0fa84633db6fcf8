//! Follows `docs/tutorial.md`: its files are this crate's, and its commands work.

use std::path::Path;
use std::process::Command;

const TUTORIAL: &str = include_str!("../../../docs/tutorial.md");

/// The text of each fenced block of a language.
fn blocks(language: &str) -> impl Iterator<Item = &'static str> {
    TUTORIAL
        .split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

#[test]
fn it_quotes_the_files_as_they_are() {
    let files = [
        include_str!("../src/main.rs"),
        include_str!("../shuffle.cs"),
        include_str!("../mine.toml"),
        include_str!("../study.toml"),
        include_str!("../testdata/overwritten.ir"),
    ];
    let quoted: Vec<_> = ["rust", "csharp", "toml", "llvm"].into_iter().flat_map(blocks).collect();
    assert_eq!(quoted.len(), files.len());
    quoted
        .iter()
        .for_each(|block| assert!(files.iter().any(|file| file.contains(block)), "no file has\n{block}"));
}

#[test]
fn its_commands_print_what_it_says() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tutorial");
    _ = std::fs::remove_dir_all(&folder);
    assert!(
        Command::new("cp").args(["-r", env!("CARGO_MANIFEST_DIR")]).arg(&folder).status().unwrap().success()
    );
    let mut printed = String::new();
    for line in
        blocks("sh").flat_map(str::lines).filter_map(|line| line.strip_prefix("cargo run --release -- "))
    {
        let output = Command::new(env!("CARGO_BIN_EXE_dead-stores"))
            .args(line.split(' '))
            .current_dir(&folder)
            .output()
            .unwrap();
        printed += &String::from_utf8_lossy(&[output.stdout, output.stderr].concat());
        assert!(output.status.success(), "{line}\n{printed}");
    }
    blocks("text")
        .flat_map(str::lines)
        .for_each(|line| assert!(printed.contains(line), "no `{line}` in\n{printed}"));
}
