//! Counts what each allocation site makes while a program runs.

use std::collections::BTreeMap;

use serde::Serialize;

use super::remarks::Origin;
use super::table;
use crate::analysis::Cfg;
use crate::ir::{Callee, Helper, Module, Op, Position, Rewrite, Type, TypeId};

/// The sites of an instrumented module, by the number that each reports. A clone has no type of its own.
pub(crate) struct AllocationSites(Vec<(Position, Option<TypeId>)>);

#[derive(Serialize)]
pub(crate) struct SiteRecord {
    bytes: u64,
    objects: u64,
    r#type: Option<String>,
    #[serde(flatten)]
    origin: Origin,
}

impl AllocationSites {
    /// Makes every allocation on the heap report its object.
    pub fn instrument(module: &mut Module) -> Self {
        let ((functions, decls), mut sites) = (module.functions_mut(), Vec::new());
        for func in functions {
            func.rewrite(decls, Cfg::of(func).reverse_postorder(), |builder, inst| {
                let data = builder.func[inst].clone();
                if !matches!(data.op, Op::New(_) | Op::NewArray(_) | Op::Call(Callee::Helper(Helper::Clone)))
                {
                    return Rewrite::Keep;
                }
                let (object, site) =
                    (builder.value(data.op, &data.args), builder.int(Type::I32, sites.len() as i64));
                builder.emit(Op::Call(Callee::Helper(Helper::CountObject)), &[site, object]);
                sites.push((data.position, data.op.allocated_type()));
                Rewrite::with(object)
            });
        }
        Self(sites)
    }

    /// The sites that allocated most, given the objects and bytes by number. The inlined copies of one are added up.
    pub fn largest(
        &self,
        module: &Module,
        counts: &BTreeMap<u32, (u64, u64)>,
        limit: usize,
    ) -> Vec<SiteRecord> {
        let mut totals: BTreeMap<_, (u64, u64)> = BTreeMap::new();
        for (site, (objects, bytes)) in
            counts.iter().filter_map(|(&site, &count)| Some((*self.0.get(site as usize)?, count)))
        {
            let total = totals.entry(site).or_default();
            *total = (total.0 + objects, total.1 + bytes);
        }
        let mut totals = Vec::from_iter(totals);
        totals.sort_by_key(|&(_, (_, bytes))| std::cmp::Reverse(bytes));
        let record = |((position, ty), (objects, bytes)): ((Position, Option<TypeId>), _)| SiteRecord {
            bytes,
            objects,
            r#type: ty.map(|ty| module.decls().types[ty].name.clone()),
            origin: Origin::of(module, position),
        };
        totals.into_iter().take(limit).map(record).collect()
    }
}

pub(crate) fn site_table(sites: &[SiteRecord]) -> String {
    let row = |site: &SiteRecord| {
        let what = format!("{} in {}", site.r#type.as_deref().unwrap_or("a clone"), site.origin);
        vec![site.bytes.to_string(), site.objects.to_string(), what]
    };
    let header = ["bytes", "objects", "site"].map(str::to_owned).to_vec();
    table(&std::iter::once(header).chain(sites.iter().map(row)).collect::<Vec<_>>(), 2)
}
