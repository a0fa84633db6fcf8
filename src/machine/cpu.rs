//! The tables that describe a CPU, from `configs/cpus/`.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use iced_x86::Mnemonic;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::suggest::did_you_mean;

const TABLES: [(&str, &str); 1] = [("skylake", include_str!("../../configs/cpus/skylake.toml"))];

/// A shape of operands that changes what an instruction costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Form {
    /// A shift by `cl`.
    ByRegister,
    /// A jump or call through a register or memory.
    Indirect,
    /// A multiplication that gives both halves.
    Widening,
    /// A 64-bit division.
    Wide,
    /// A `lea` with base, index and displacement.
    ThreeParts,
    /// The same with `rbp` or `r13` as the base.
    ThreePartsSlowBase,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) struct Row {
    names: Vec<String>,
    form: Option<Form>,
    pub latency: f64,
    pub throughput: f64,
    /// What it adds to a load's latency, where that is not `latency`.
    pub after_load: Option<f64>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) struct MemoryCosts {
    /// The latency of a load from the stack or from a constant address.
    pub near_latency: f64,
    pub latency: f64,
    pub load_throughput: f64,
    pub store_throughput: f64,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Tables {
    memory: MemoryCosts,
    instructions: Vec<Row>,
    helpers: BTreeMap<String, f64>,
    #[serde(skip)]
    index: FxHashMap<(Mnemonic, Option<Form>), usize>,
}

/// The costs of instructions on one CPU.
#[derive(Clone)]
pub(crate) struct Cpu {
    pub name: &'static str,
    tables: Arc<LazyLock<Tables, Box<dyn FnOnce() -> Tables + Send>>>,
}

fn read_tables(text: &str) -> Tables {
    let mut tables: Tables = toml::from_str(text).expect("the built-in CPU tables are valid");
    let mnemonics: FxHashMap<String, Mnemonic> =
        Mnemonic::values().map(|m| (format!("{m:?}").to_lowercase(), m)).collect();
    for (position, row) in tables.instructions.iter().enumerate() {
        tables.index.extend(row.names.iter().map(|name| ((mnemonics[name], row.form), position)));
    }
    tables
}

impl Cpu {
    pub fn standard() -> Self {
        Self::named(TABLES[0].0).expect("it is in the list")
    }

    pub fn named(name: &str) -> Result<Self, String> {
        let known = TABLES.map(|(name, _)| name);
        let &(name, text) = (TABLES.iter().find(|(known, _)| *known == name)).ok_or_else(|| {
            format!("unknown CPU `{name}` (known: {}){}", known.join(", "), did_you_mean(name, known))
        })?;
        Ok(Self { name, tables: Arc::new(LazyLock::new(Box::new(move || read_tables(text)))) })
    }

    pub fn row(&self, mnemonic: Mnemonic, form: Option<Form>) -> Option<&Row> {
        let index = &self.tables.index;
        index
            .get(&(mnemonic, form))
            .or_else(|| index.get(&(mnemonic, None)))
            .map(|&row| &self.tables.instructions[row])
    }

    pub fn memory(&self) -> &MemoryCosts {
        &self.tables.memory
    }

    /// What a service of the runtime costs beyond the call.
    pub fn helper(&self, name: &str) -> f64 {
        self.tables.helpers.get(name).copied().unwrap_or(self.tables.helpers["other"])
    }
}
