//! `study`.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::*;

const FACTORIAL: &str = r#"
design = "factorial"
passes = ["inline", "objects", "divide"]
groups = { objects = ["sroa", "stack-alloc"] }
metrics = ["allocated_bytes", "perf_score", "sroa.objects", "time"]
workloads = ["a.ir"]
repeats = 2
"#;

fn study(text: &str, files: &[(&str, &str)]) -> std::process::Output {
    passlab(
        &[&[("a.ir", EXAMPLE), ("s.toml", text)], files].concat(),
        &["study", "s.toml", "-o", "out", "--format", "json"],
    )
}

fn rounded(shares: &Value) -> Vec<(&str, f64)> {
    shares
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, share)| (name.as_str(), (share.as_f64().unwrap() * 1e6).round() / 1e6))
        .collect()
}

#[test]
fn partners_share_their_gain_and_an_idle_pass_gets_none() {
    let text = "passes = ['inline', 'sroa', 'divide']\nmetrics = ['allocated_bytes', 'perf_score']\nworkloads = ['a.ir']\nconfig = 'c.toml'\n";
    let config = [("c.toml", "extends = 'default'\npass.stack-alloc.enabled = false")];
    for design in ["factorial", "shapley"] {
        let summary = json_of(&study(&format!("design = '{design}'\n{text}"), &config));
        assert_eq!(
            rounded(&summary["credit"]["allocated_bytes"]),
            [("divide", 0.0), ("inline", -32_000.0), ("sroa", -32_000.0)]
        );
        let pairs = summary["interactions"]["allocated_bytes"].as_array().unwrap();
        assert_eq!(
            pairs.iter().map(|pair| pair["value"].as_f64().unwrap()).collect::<Vec<_>>(),
            [-64_000.0, 0.0, 0.0]
        );
        let (shares, total) =
            (rounded(&summary["credit"]["perf_score"]), summary["total"]["perf_score"].as_f64().unwrap());
        assert!((shares.iter().map(|(_, share)| share).sum::<f64>() - total).abs() < 1e-4);
        assert!(shares[1].1 < 0.0, "inlining hot leaves is a gain");
    }
    for (design, alone, rest) in [("leave-one-out", -64_000.0, 64_000.0), ("add-one-in", 0.0, -64_000.0)] {
        let summary = json_of(&study(&format!("design = '{design}'\n{text}"), &config));
        assert_eq!(
            rounded(&summary["credit"]["allocated_bytes"]),
            [("(rest)", rest), ("divide", 0.0), ("inline", alone), ("sroa", alone)]
        );
    }
}

#[test]
fn a_sweep_crosses_options_orders_and_configs() {
    let text = "design = 'sweep'\nmetrics = ['code_bytes']\nworkloads = ['a.ir']
        sweep = { inline.budget = [0, 80], order = [['gvn', 'licm'], ['licm', 'gvn']], config = ['baseline', 'jcc'] }";
    let summary = json_of(&study(text, &[]));
    let config =
        |order| summary["configs"][format!("config=jcc inline.budget=80 order={order}")].as_str().unwrap();
    assert_eq!(summary["configs"].as_object().unwrap().len(), 8);
    assert!(config("gvn,licm").contains("inline.budget = 80") && config("gvn,licm") != config("licm,gvn"));
}

#[test]
fn a_killed_study_goes_on_and_a_changed_input_is_measured_again() {
    let folder = folder_with(&[("a.ir", EXAMPLE), ("s.toml", FACTORIAL)]);
    let counts = |output: &str| {
        let results = std::fs::read_to_string(folder.path().join(output).join("results.csv")).unwrap();
        results.lines().filter(|line| !line.contains(",time,")).collect::<Vec<_>>().join("\n")
    };
    let run = |args: &[&str]| text(&run_in(folder.path(), &[&["study"], args].concat()).stderr);
    let mut command = Command::new(env!("CARGO_BIN_EXE_passlab"));
    let mut child = command
        .args(["study", "s.toml", "-o", "killed"])
        .current_dir(&folder)
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while folder.path().join("killed/cache").read_dir().map_or(0, Iterator::count) < 4
        && child.try_wait().unwrap().is_none()
    {
        std::thread::yield_now();
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    run(&["s.toml", "-o", "killed"]);
    run(&["s.toml", "-o", "whole"]);
    run(&["whole/rerun.toml", "-o", "rerun"]);
    assert_eq!([counts("killed"), counts("rerun")], [counts("whole"), counts("whole")]);
    assert!(run(&["s.toml", "-o", "whole"]).contains("\n0 result(s) measured"));
    assert!(!run(&["s.toml", "-o", "whole", "--fresh"]).contains("\n0 result(s) measured"));
    std::fs::write(folder.path().join("a.ir"), EXAMPLE.replace("1000", "500")).unwrap();
    run(&["s.toml", "-o", "whole"]);
    assert!(counts("whole").contains("a,none,allocated_bytes,0,32000"));
}

#[test]
fn a_variant_that_behaves_differently_or_never_ends_is_flagged() {
    // Programs that break the IR's rules: one reads a dead frame, and the other hangs if it finds nothing there.
    let leaves = "func @leave(%x: i64) {\n slot &s: i64\n volatile.store.i64 &s, %x\n return\n}
        func @find() -> i64 {\n slot &s: i64\n %x = volatile.load.i64 &s\n return %x\n}
        func @main() {\n call @leave(77)\n %x = call @find()\n";
    let prints = format!("{leaves} call print_int(%x)\n return\n}}");
    let hangs = format!(
        "{leaves} %same = eq.i64 %x, 77\n branch %same, done, spin\nspin:\n jump spin\ndone:\n return\n}}"
    );
    let text = "design = 'variants'\nvariants = { safe = 'baseline', bold = 'default' }\nworkloads = ['*.ir']\ntimeout = 1\nrepeats = 2";
    let output = study(text, &[("hangs.ir", &hangs), ("prints.ir", &prints)]);
    let summary: Value = serde_json::from_slice(&output.stdout).unwrap();
    let flagged =
        summary["flagged"].as_array().unwrap().iter().map(|flag| json!([flag["workload"], flag["variant"]]));
    assert_eq!(
        (output.status.code(), flagged.collect()),
        (Some(1), vec![json!(["hangs", "bold"]), json!(["prints", "bold"])])
    );
    let ratios = summary["comparisons"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["variant"] == "bold" && it["metric"] == "code_bytes");
    let ratios: Vec<_> = ratios.map(|it| &it["value"]).collect();
    assert!(ratios.len() == 2 && ratios[0] == ratios[1], "only `a` is in the mean");
}

#[test]
fn an_entry_limits_what_is_measured_and_dotnet_is_a_variant() {
    let program =
        "var kept = new int[1000]; Console.WriteLine(Work.Run(kept.Length).Length + Work.Run(8).Length);
        static class Work { static byte[] last; public static byte[] Run(int n) => last = new byte[n]; }";
    let text =
        "design = 'variants'\nvariants = { own = 'baseline', net = 'dotnet' }\nmetrics = ['allocated_bytes']
        workloads = [{ path = 'p.cs', entry = 'Work:Run' }, 'p.cs']";
    let folder = folder_with(&[("p.cs", program), ("s.toml", text)]);
    assert!(run_in(folder.path(), &["study", "s.toml", "-o", "out"]).status.success());
    let results = std::fs::read_to_string(folder.path().join("out/results.csv")).unwrap();
    assert!(
        results.contains("p,own,allocated_bytes,0,1056\n")
            && results.contains("p (2),net,allocated_bytes,0,"),
        "{results}"
    );
}

#[test]
fn mistakes_are_refused_before_any_work() {
    assert_refused(&study(&FACTORIAL.replace("divide", "devide"), &[]), 2, &["s.toml:3", "`divide`"]);
    assert_refused(&study(&FACTORIAL.replace("\"time\"", "\"tme\""), &[]), 2, &["s.toml:5", "`time`"]);
    assert_refused(&study(&FACTORIAL.replace("a.ir", "b*.ir"), &[]), 2, &["s.toml:6", "no file matches"]);
    assert_refused(
        &study("design = 'factorial'\nworkloads = ['a.ir']", &[]),
        2,
        &["more than 4096 variants"],
    );
    assert_refused(
        &passlab(&[("a.ir", EXAMPLE), ("s.toml", FACTORIAL)], &["study", "s.toml", "-o", "."]),
        2,
        &["not a study's folder"],
    );
}
