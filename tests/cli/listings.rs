//! RyuJIT's listings as input.

use crate::support::*;

/// A method in the form that .NET writes. Each line is a label, or bytes with their text.
fn method(name: &str, tier: &str, lines: &[&str]) -> String {
    let (mut body, mut size) = (String::new(), 0);
    for line in lines {
        match line.split_once(' ') {
            Some((bytes, text)) => {
                body += &format!("       {bytes:20} {text}\n");
                size += bytes.len() / 2;
            }
            None => body += &format!(" \nG_M000_{line}:                ;; offset=0x{size:04X}\n"),
        }
    }
    let kind = if tier == "Tier0" { "" } else { "; optimized code\n" };
    format!("; Assembly listing for method {name} ({tier})\n{kind}{body} \n; Total bytes of code {size}\n\n")
}

fn counting(padding: &[&str], address: &str, step: &str) -> String {
    let load = format!("48B8{address}347F0000 mov      rax, 0x7F34{address}");
    let lines =
        [&["IG01", &load], padding, &["IG02", step, "75FC jne      SHORT G_M000_IG02", "IG03", "C3 ret"]];
    method("P:Count(int)", "Tier1", &lines.concat())
}

pub fn plain() -> String {
    counting(&[], "11111111", "FFCF dec      edi")
}

#[test]
fn the_last_optimized_listing_is_scored() {
    let unoptimized = method("P:Count(int)", "Tier0", &["IG01", "C3 ret"]);
    let log = format!(
        "{unoptimized}{}{unoptimized}; Assembly listing for method P:Cut() (Tier1)\n  55 push",
        plain()
    );
    let output = passlab(&[("a.txt", &log)], &["score", "a.txt", "--model", "ryujit", "--format", "json"]);
    let report = json_of(&output);
    assert_eq!(report["methods"][0]["perf_score"], 0.25 + 8.0 * 1.25 + 1.0);
    assert_eq!(report["skipped"][0]["name"], "P:Cut()");
    assert!(text(&output.stderr).contains("last optimized listing"));
}

#[test]
fn hits_are_given_for_both_starts_and_the_mitigation_removes_them() {
    let log = counting(&["6690 align    [2 bytes for IG02]"], "11111111", "FFCF dec      edi");
    let hits = |flags: &[&str]| {
        let report = json_of(&passlab(
            &[("a.dasm", &log)],
            &[&["score", "a.dasm", "--format", "json"], flags].concat(),
        ));
        ["jcc_hits", "jcc_hits_at_16"].map(|field| report["methods"][0][field].as_u64())
    };
    assert_eq!(hits(&[]), [Some(0), Some(1)]);
    assert_eq!(hits(&["-c", "jcc"]), [Some(0), None]);
}

#[test]
fn a_diff_tells_placement_from_instructions() {
    let cases = [
        (counting(&[], "22222222", "FFCF dec      edi"), "identical"),
        (counting(&["6690 align    [2 bytes for IG02]"], "11111111", "FFCF dec      edi"), "placement_only"),
        (counting(&[], "11111111", "FFC7 inc      edi"), "instructions_changed"),
    ];
    for (new, change) in cases {
        let args = ["diff", "--base", "old.txt", "--diff", "new.txt", "--format", "json"];
        let report = json_of(&passlab(&[("old.txt", &plain()), ("new.txt", &new)], &args));
        assert_eq!(report["methods"][0]["change"], change);
    }
}

#[test]
fn a_listing_without_bytes_names_the_setting() {
    let log =
        "; Assembly listing for method P:F() (Tier1)\nG_M000_IG01:\n       ret\n; Total bytes of code 1\n";
    assert_refused(&passlab(&[("a.txt", log)], &["score", "a.txt"]), 2, &["DOTNET_JitDisasmWithCodeBytes=1"]);
}
