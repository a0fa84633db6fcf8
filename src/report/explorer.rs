//! The page of `opt --html`: for each method, a column for each pass that changed it.

use itertools::Itertools;
use maud::{Markup, PreEscaped, html};
use similar::{ChangeTag, TextDiff};

use super::graph::control_flow;
use super::history::{History, Step};
use super::{MethodFilter, RemarkRecord, listing};
use crate::build::Build;
use crate::ir::Function;

/// With more, a browser would be slow to open the page.
const MAX_METHODS: usize = 200;

pub(crate) fn explorer(title: &str, history: &History, build: &Build, remarks: &[RemarkRecord]) -> String {
    // What is still there at the end comes first.
    let is_gone = |(_, steps): &(_, &Vec<Step>)| steps.last().is_some_and(|step| step.text.is_empty());
    let methods = history.methods.iter().sorted_by_key(is_gone).take(MAX_METHODS).collect_vec();
    let body = html! {
        style { (PreEscaped(include_str!("explorer.css"))) }
        svg width="0" height="0" { marker #arrow viewBox="0 0 6 6" refX="6" refY="3" markerWidth="6" markerHeight="6" orient="auto" { path d="M0 0 L6 3 L0 6" {} } }
        header {
            b { (title) } " "
            select aria-label="method" { @for method in &methods { option { (method.0) @if is_gone(method) { " (removed)" } } } }
            label { input #removed type="checkbox"; " removed lines" }
            span { "Click a value, slot or block to follow it, and a heading to fold its column." }
        }
        @if methods.len() != history.methods.len().max(1) {
            p.notice { "This shows " (methods.len()) " of " (history.methods.len()) " methods; --method chooses others." }
        }
        @for (name, steps) in methods { template { (columns(name, steps, build, remarks)) } }
        main {}
        script { (PreEscaped(include_str!("explorer.js"))) }
    };
    super::page(title, body).into_string()
}

fn edges(func: &Function) -> impl Iterator<Item = impl PartialEq> {
    func.blocks()
        .iter()
        .flat_map(|&block| func.terminator(block).successors().map(move |next| (block, next)))
        .sorted()
}

fn columns(method: &str, steps: &[Step], build: &Build, remarks: &[RemarkRecord]) -> Markup {
    let code = listing(build, &MethodFilter::exactly(Some(method)));
    let remarks = remarks.iter().filter(|remark| remark.method == method).collect_vec();
    html! {
        @for (index, step) in steps.iter().enumerate() {
            @let before = &steps[index.saturating_sub(1)];
            @if let Some(body) = &step.body {
                section {
                    h2 { (step.pass) }
                    pre.ir { @for line in TextDiff::from_lines(&before.text, &step.text).iter_all_changes() {
                        span.added[line.tag() == ChangeTag::Insert].removed[line.tag() == ChangeTag::Delete] { (line.value()) }
                    } }
                    @let is_new = index == 0 || before.body.as_ref().is_none_or(|old| edges(old).ne(edges(body)));
                    @if is_new { (control_flow(body)) } @else { p { "The graph is as before." } }
                }
            } @else if step.text.is_empty() {
                section { h2 { (step.pass) } p { "It removed the method." } }
            }
        }
        @if !remarks.is_empty() {
            section.remarks { h2 { "remarks" } ul { @for remark in remarks {
                li { b { (remark.pass) "[" (remark.code) "]" } " " (remark.message) br; small { (remark.origin) } }
            } } }
        }
        @if !code.is_empty() {
            section.code { h2 { "machine code" } pre { @for line in code.lines() {
                span.boundary[line.starts_with("; ----")].hit[line.ends_with("jcc hit")] { (line) "\n" }
            } } }
        }
    }
}
