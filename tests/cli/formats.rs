//! What users have stored keeps opening. The files in `testdata/frozen` are never edited.

use std::path::Path;

use crate::support::*;

const FROZEN: &str = "testdata/frozen/1";
/// Each sample, with a command that opens it.
const SAMPLES: [(&str, &str); 11] = [
    ("program.ir", "run program.ir"),
    ("case.cs", "test case.cs"),
    ("code.x64", "score code.x64"),
    ("config.toml", "run program.ir -c config.toml"),
    ("cpu.toml", "score program.ir --cpu cpu.toml"),
    ("model.toml", "score program.ir --model model.toml"),
    ("rules.toml", "run program.ir --set simplify.rules=rules.toml"),
    ("substitutes.toml", "opt case.cs -c baseline --substitutes substitutes.toml"),
    ("score.json", "diff --base score.json --diff score.json"),
    ("study.toml", "study study.toml -o out"),
    ("results/rerun.toml", "study results/rerun.toml -o out"),
];

#[test]
fn each_sample_opens_and_a_newer_one_is_refused_by_name() {
    for (name, command) in SAMPLES {
        let (folder, args) = (folder_with(&[]), command.split(' ').collect::<Vec<_>>());
        copy_folder(Path::new(FROZEN), folder.path());
        let output = run_in(folder.path(), &args);
        assert!(output.status.success(), "{name}: {}", text(&output.stderr));
        let sample = std::fs::read_to_string(folder.path().join(name)).unwrap();
        let version = sample.find("format").and_then(|at| Some(at + sample[at..].find('1')?)).unwrap();
        std::fs::write(
            folder.path().join(name),
            format!("{}7{}", &sample[..version], &sample[version + 1..]),
        )
        .unwrap();
        let output = run_in(folder.path(), &args);
        let said = text(&output.stdout) + &text(&output.stderr);
        assert!(!output.status.success() && said.contains("format 7"), "{name}: {said}");
    }
}

#[test]
fn a_stored_profile_still_gives_the_weights() {
    let report = json_of(&run_in(
        Path::new(FROZEN),
        &["score", "profiled.ir", "-c", "baseline", "--method", "main", "--format", "json"],
    ));
    assert!(report["methods"][0]["execution_cost"].as_f64() > Some(1000.0), "its loop runs 1,000 times");
}

#[test]
fn json_keeps_every_field_that_it_had() {
    fn keeps(old: &serde_json::Value, new: &serde_json::Value) {
        for (key, value) in old
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| !["counters", "configs"].contains(&key.as_str()))
        {
            keeps(value, new.get(key).unwrap_or_else(|| panic!("`{key}` is gone")));
        }
        old.get(0).into_iter().for_each(|first| keeps(first, &new[0]));
    }
    let out = folder_with(&[]);
    let commands = [
        ("score.json", vec!["score", "program.ir"]),
        ("results/summary.json", vec!["study", "study.toml", "-o", out.path().to_str().unwrap()]),
    ];
    for (name, args) in commands {
        let old = serde_json::from_slice(&std::fs::read(Path::new(FROZEN).join(name)).unwrap()).unwrap();
        keeps(&old, &json_of(&run_in(Path::new(FROZEN), &[&args[..], &["--format", "json"]].concat())));
    }
}
