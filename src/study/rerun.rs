//! Saves a study in its output folder, so that it runs again without .NET or any other file.

use std::cell::RefCell;
use std::path::Path;

use itertools::Itertools;
use toml::{Table, Value};

use super::Session;
use super::design::base_config;
use super::file::{Study, WorkloadSpec};
use crate::error::Result;
use crate::listings::Listing;
use crate::pipeline::Config;
use crate::source::extension;

/// A name that any file system takes.
pub(super) fn file_name(name: &str) -> String {
    name.chars()
        .take(60)
        .map(|letter| if letter.is_alphanumeric() || "-_.".contains(letter) { letter } else { '_' })
        .collect()
}

pub(super) fn workload_file(study: &Study, index: usize) -> String {
    let (WorkloadSpec { name, path, .. }, names) =
        (&study.workloads[index], study.workloads.iter().map(|spec| file_name(&spec.name)));
    let number =
        if names.duplicates().contains(&file_name(name)) { format!("-{index}") } else { String::new() };
    format!(
        "workloads/{}{number}.{}",
        file_name(name),
        if Listing::is_one(path) { extension(path) } else { "ir".into() }
    )
}

pub(super) fn save_study(Session { study, folder, registry, .. }: &Session) -> Result<()> {
    let (mut table, files): (Table, _) = (study.source.toml()?, RefCell::new(Vec::new()));
    let keep = |name: &str, content: Vec<u8>| {
        let name = format!("{}-{}", files.borrow().len(), file_name(name));
        files.borrow_mut().push((format!("configs/{name}"), content));
        name
    };
    let copy = |path: &Path| {
        keep(&path.file_name().unwrap_or_default().to_string_lossy(), std::fs::read(path).unwrap_or_default())
    };
    let resolved = |config: Config| {
        Value::from(format!("configs/{}", keep("config.toml", config.to_toml(registry, &copy).into())))
    };
    table.insert("config".into(), resolved(base_config(study, registry)?));
    for value in table
        .get_mut("variants")
        .and_then(Value::as_table_mut)
        .into_iter()
        .flat_map(|variants| variants.iter_mut().map(|(_, value)| value))
    {
        if let Some(config) = value.as_str().and_then(|name| Config::load(registry, name, &study.folder).ok())
        {
            *value = resolved(config);
        }
    }
    // A variant is named after the files that it sweeps over, so those keep their names.
    let swept = study.file.sweep.iter().flat_map(|(key, values)| {
        strings(values).into_iter().map(move |name| (key.get_ref() == "config", name))
    });
    for (is_config, name) in swept.filter(|(_, name)| {
        study.folder.join(name).is_file() && !name.contains("..") && Path::new(name).is_relative()
    }) {
        let up = "../".repeat(Path::new(name).components().count() - 1);
        let content = match is_config {
            true => Config::load(registry, name, &study.folder)?
                .to_toml(registry, &|path| format!("{up}configs/{}", copy(path)))
                .into(),
            false => std::fs::read(study.folder.join(name))?,
        };
        files.borrow_mut().push((name.to_owned(), content));
    }
    let saved = |(index, spec): (usize, &WorkloadSpec)| WorkloadSpec {
        path: workload_file(study, index).into(),
        ..spec.clone()
    };
    table.insert(
        "workloads".into(),
        Value::try_from(study.workloads.iter().enumerate().map(saved).collect_vec())
            .expect("a workload is a table"),
    );
    table.insert("format".into(), 1.into());
    files.into_inner().into_iter().try_for_each(|(name, content)| folder.write(&name, content))?;
    folder.write("rerun.toml", table.to_string())
}

fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(values) => values.iter().flat_map(strings).collect(),
        Value::Table(table) => table.values().flat_map(strings).collect(),
        _ => Vec::from_iter(value.as_str()),
    }
}
