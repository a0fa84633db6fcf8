//! Writes a config as one file that needs no other config.

use std::path::Path;

use itertools::Itertools;
use toml::{Table, Value};

use super::Registry;
use super::config::{Config, Item, Occurrence};

const WIDTH: usize = 110;

/// The items as a config has them. An occurrence for which `options` gives none is left out.
pub(super) fn list(items: &[Item], options: &dyn Fn(&Occurrence) -> Option<Table>) -> Vec<Value> {
    let value = |item: &Item| match item {
        Item::Repeat(inner, max) => Some(
            Table::from_iter([("max".into(), (*max).into()), ("repeat".into(), list(inner, options).into())])
                .into(),
        ),
        Item::Pass(occurrence) => options(occurrence).map(|mut own| match own.is_empty() {
            true => occurrence.name.as_str().into(),
            false => {
                own.insert("pass".into(), occurrence.name.as_str().into());
                own.into()
            }
        }),
    };
    items.iter().filter_map(value).collect()
}

fn write_list(values: &[Value], indent: usize) -> String {
    let mut lines: Vec<String> = Vec::new();
    for value in values {
        match (value.get("repeat").and_then(Value::as_array), lines.last_mut()) {
            (Some(inner), _) => lines.push(format!(
                "{{ max = {}, repeat = {} }},",
                value["max"],
                write_list(inner, indent + 2)
            )),
            (_, Some(line))
                if !line.contains('\n') && indent + line.len() + value.to_string().len() < WIDTH =>
            {
                *line += &format!(" {value},")
            }
            _ => lines.push(format!("{value},")),
        }
    }
    format!("[\n{}{:indent$}]", lines.iter().map(|line| format!("{:indent$}  {line}\n", "")).join(""), "")
}

impl Config {
    /// With every option spelled out. `file` gives what is written for each file that the config names.
    pub fn to_toml(&self, registry: &Registry, file: &dyn Fn(&Path) -> String) -> String {
        let spelled = |value: &Value| match value.as_str().map(Path::new).filter(|path| path.is_file()) {
            Some(path) => file(path).into(),
            None => value.clone(),
        };
        let own = |occurrence: &Occurrence| {
            let is_overridden =
                |key| self.overrides.get(&occurrence.name).is_some_and(|options| options.contains_key(key));
            Some(
                occurrence
                    .options
                    .iter()
                    .filter(|(key, _)| !is_overridden(*key))
                    .map(|(key, value)| (key.clone(), spelled(value)))
                    .collect(),
            )
        };
        let [cpu, model] = [&self.target.cpu.origin, &self.target.model.origin]
            .map(|origin| spelled(&origin.as_str().into()));
        let mut text = format!(
            "format = 1\ncpu = {cpu}\nmodel = {model}\npasses = {}\n\n[pass]\n",
            write_list(&list(&self.items, &own), 0)
        );
        for name in self.occurrences().iter().map(|occurrence| &occurrence.name).unique() {
            let layers = [
                registry.find(name).ok().map(|entry| &entry.defaults),
                self.options.get(name),
                self.overrides.get(name),
            ];
            let options: Table = layers.into_iter().flatten().flat_map(Clone::clone).collect();
            let stated =
                options.iter().filter(|&(key, value)| key != "enabled" || value.as_bool() == Some(false));
            text.extend(stated.map(|(key, value)| format!("{name}.{key} = {}\n", spelled(value))));
        }
        text
    }
}
