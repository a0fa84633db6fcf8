//! Abstract objects and what they hold: the graph that the escape and points-to analyses both build.
//!
//! An object that leaks can be reached by code that the analysis does not follow. So can all that it holds, and
//! it may come to hold anything. One node, [`ObjectId::UNKNOWN`], stands for any such object.

use std::hash::Hash;

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::root_of;
use crate::ir::{Constant, Declarations, FieldId, FuncId, Function, GlobalId, Op, Position, Value};

/// A value that would point to more objects than this, or an object that would hold more, lets the rest leak.
const MAX_POINTERS: usize = 48;
const MAX_HELD: usize = 192;
const MAX_WITNESSES: usize = 4;

/// A set of objects that an analysis does not tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId(u32);

impl ObjectId {
    /// Any object that has leaked.
    pub const UNKNOWN: ObjectId = ObjectId(0);

    fn node(self) -> NodeIndex {
        NodeIndex::new(self.0 as usize)
    }

    fn of(node: NodeIndex) -> Self {
        Self(node.index() as u32)
    }
}

/// A place in an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Pointer {
    /// What it points into.
    pub object: ObjectId,
    /// `None` if it could be anywhere in it.
    pub offset: Option<i32>,
}

impl Pointer {
    pub(super) const UNKNOWN: Pointer = Pointer { object: ObjectId::UNKNOWN, offset: None };

    pub(super) fn to(object: ObjectId) -> Self {
        Self { object, offset: Some(0) }
    }

    pub(super) fn moved(self, bytes: Option<i64>) -> Self {
        let sum = || i64::from(self.offset?).checked_add(bytes?)?.try_into().ok();
        Self { offset: sum(), ..self }
    }
}

/// In order, with at most one for each object.
pub(super) type Pointers = SmallVec<[Pointer; 1]>;

/// What lets an object leak.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// It is stored in this global.
    Global(GlobalId),
    /// It is stored in an object that leaks, in this field if that is known.
    Stored(Option<FieldId>),
    /// It is thrown.
    Thrown,
    /// It is handed to code that is not known.
    UnknownCode,
    /// Its identity hash is taken.
    IdentityHash,
    /// Its type has a finalizer.
    Finalizable,
    /// An exception filter can see it.
    Filter,
    /// Its address is kept as an integer.
    Integer,
    /// The analysis has reached a limit.
    TooComplex,
}

impl Cause {
    /// A name that stays the same between releases.
    pub fn code(self) -> &'static str {
        match self {
            Cause::Global(_) => "stored-in-static",
            Cause::Stored(_) => "stored-in-heap",
            Cause::Thrown => "thrown",
            Cause::UnknownCode => "unknown-callee",
            Cause::IdentityHash => "identity-hash",
            Cause::Finalizable => "finalizable",
            Cause::Filter => "seen-by-filter",
            Cause::Integer => "raw-pointer",
            Cause::TooComplex => "too-complex",
        }
    }

    /// One cause of each kind, in the order of their bits in a set.
    fn kinds() -> [Cause; 9] {
        use Cause::*;
        [
            Global(crate::ir::Handle::new(0)),
            Stored(None),
            Thrown,
            UnknownCode,
            IdentityHash,
            Finalizable,
            Filter,
            Integer,
            TooComplex,
        ]
    }

    fn bit(self) -> u16 {
        let kind = std::mem::discriminant(&self);
        1 << Self::kinds()
            .iter()
            .position(|known| std::mem::discriminant(known) == kind)
            .expect("each kind is listed")
    }

    /// What a store to `address` does to the value, if the memory there has leaked.
    pub(super) fn of_store(func: &Function, address: Value) -> Self {
        match (func.as_constant(root_of(func, address)), func.expr(address)) {
            (Some(Constant::Global(global)), _) => Cause::Global(global),
            (_, Some((Op::Field(field), _))) => Cause::Stored(Some(field)),
            _ => Cause::Stored(None),
        }
    }
}

/// The path by which an object leaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Leak {
    /// How it escapes.
    pub cause: Cause,
    /// Where it does.
    pub position: Position,
    /// The callee that the object is passed to, if it leaks there or further down.
    pub callee: Option<FuncId>,
    /// Whether the cause applies to an object that holds this one.
    pub is_held: bool,
    /// The kinds of cause on every path that was found, this one among them.
    pub(super) all_causes: u16,
}

impl Leak {
    pub(super) fn new(cause: Cause, position: Position) -> Self {
        Self { cause, position, callee: None, is_held: false, all_causes: cause.bit() }
    }

    /// The codes of the causes on every path that was found.
    pub fn codes(self) -> impl Iterator<Item = &'static str> {
        Cause::kinds().into_iter().filter(move |cause| self.all_causes & cause.bit() != 0).map(Cause::code)
    }

    /// A clause that starts with "it is", for remarks.
    pub fn describe(&self, decls: &Declarations) -> String {
        let name = |func: FuncId| &decls.functions[func].name;
        let cause = match self.cause {
            Cause::Global(global) => format!("stored in the static `{}`", decls.globals[global].name),
            Cause::Stored(Some(field)) => {
                format!("stored in `{}` of an object that escapes", decls.types.field_name(field))
            }
            Cause::Stored(None) => "stored in memory that escapes".into(),
            Cause::Thrown => "thrown".into(),
            Cause::UnknownCode => "handed to code that is not known".into(),
            Cause::IdentityHash => "hashed by identity".into(),
            Cause::Finalizable => "finalizable".into(),
            Cause::Filter => "seen by an exception filter".into(),
            Cause::Integer => "pointed to by an integer".into(),
            Cause::TooComplex => "among more objects than the analysis follows".into(),
        };
        let holder = if self.is_held { "held by an object that is " } else { "" };
        let path =
            self.callee.map(|callee| format!("passed to `{}`, and ", name(callee))).unwrap_or_default();
        format!("it is {path}{holder}{cause} in `{}`", name(self.position.function))
    }
}

#[derive(Debug)]
struct Node<K> {
    kind: K,
    leak: Option<Leak>,
    held: usize,
}

/// The offset of a cell in its holder, and the offset that the pointer in it has in its target.
type Link = (Option<i32>, Option<i32>);

/// Objects of kinds `K`, with an edge for each pointer that one may hold.
#[derive(Debug)]
pub(super) struct ObjectGraph<K> {
    graph: DiGraph<Node<K>, Link>,
    ids: FxHashMap<K, ObjectId>,
    /// The objects whose content has grown, for the owner to drain.
    pub changed: Vec<ObjectId>,
}

impl<K: Copy + Eq + Hash> ObjectGraph<K> {
    pub fn new(unknown: K) -> Self {
        let mut graph = Self { graph: DiGraph::new(), ids: FxHashMap::default(), changed: Vec::new() };
        graph.intern(unknown);
        graph
    }

    pub fn intern(&mut self, kind: K) -> ObjectId {
        let add = || ObjectId::of(self.graph.add_node(Node { kind, leak: None, held: 0 }));
        *self.ids.entry(kind).or_insert_with(add)
    }

    pub fn find(&self, kind: K) -> Option<ObjectId> {
        self.ids.get(&kind).copied()
    }

    pub fn kind(&self, object: ObjectId) -> K {
        self.graph[object.node()].kind
    }

    pub fn objects(&self) -> impl Iterator<Item = ObjectId> + use<K> {
        self.graph.node_indices().map(ObjectId::of)
    }

    pub fn leak_of(&self, object: ObjectId) -> Option<Leak> {
        self.graph[object.node()].leak
    }

    pub fn has_leaked(&self, object: ObjectId) -> bool {
        object == ObjectId::UNKNOWN || self.leak_of(object).is_some()
    }

    pub fn leak(&mut self, pointers: &[Pointer], leak: Leak) {
        let mut work: SmallVec<[_; 8]> = pointers.iter().map(|pointer| (pointer.object, leak)).collect();
        while let Some((object, leak)) = work.pop() {
            match &mut self.graph[object.node()].leak {
                _ if object == ObjectId::UNKNOWN => continue,
                Some(first) if leak.all_causes & !first.all_causes == 0 => continue,
                Some(first) => first.all_causes |= leak.all_causes,
                none => {
                    *none = Some(leak);
                    self.changed.push(object);
                }
            }
            work.extend(self.held(object).map(|(_, held)| (held.object, Leak { is_held: true, ..leak })));
        }
    }

    /// Adds pointers to a set, and returns whether it grew.
    pub fn join(&mut self, set: &mut Pointers, pointers: &[Pointer], position: Position) -> bool {
        let mut grew = false;
        for &pointer in pointers {
            match set.binary_search_by_key(&pointer.object, |known| known.object) {
                Ok(at) if set[at].offset.is_none() || set[at].offset == pointer.offset => continue,
                Ok(at) => set[at].offset = None,
                Err(at) if set.len() < MAX_POINTERS || pointer.object == ObjectId::UNKNOWN => {
                    set.insert(at, pointer)
                }
                Err(_) => {
                    self.leak(&[pointer], Leak::new(Cause::TooComplex, position));
                    grew |= self.join(set, &[Pointer::UNKNOWN], position);
                    continue;
                }
            }
            grew = true;
        }
        grew
    }

    /// Each pointer that has been stored in an object, with the offset of its cell.
    pub fn held(&self, object: ObjectId) -> impl Iterator<Item = (Option<i32>, Pointer)> {
        self.graph.edges(object.node()).map(|edge| {
            (edge.weight().0, Pointer { object: ObjectId::of(edge.target()), offset: edge.weight().1 })
        })
    }

    /// Appends what a load may give.
    pub fn load(&self, address: Pointer, loaded: &mut Vec<Pointer>) {
        if self.has_leaked(address.object) {
            return loaded.push(Pointer::UNKNOWN);
        }
        let overlaps = |cell: Option<i32>| cell.zip(address.offset).is_none_or(|(a, b)| a == b);
        loaded.extend(self.held(address.object).filter(|&(cell, _)| overlaps(cell)).map(|(_, held)| held));
    }

    /// Records a store. `leak` says what becomes of the values if nothing is known of the memory.
    pub fn store(&mut self, address: Pointer, values: &[Pointer], leak: Leak) {
        let holder = address.object.node();
        if self.has_leaked(address.object) {
            let inherited = self.graph[holder].leak.map(|own| Leak { is_held: true, ..own });
            self.leak(values, inherited.unwrap_or(leak));
            // A few pointers are kept even so, for remarks to speak of.
            if inherited.is_none() || self.graph[holder].held >= MAX_WITNESSES {
                return;
            }
        }
        for value in values {
            let mut links = self.graph.edges_connecting(holder, value.object.node());
            match links
                .find(|link| link.weight().0 == address.offset)
                .map(|link| (link.id(), link.weight().1))
            {
                Some((_, offset)) if offset.is_none() || offset == value.offset => continue,
                Some((link, _)) => self.graph[link].1 = None,
                None => {
                    self.graph.add_edge(holder, value.object.node(), (address.offset, value.offset));
                    self.graph[holder].held += 1;
                }
            }
            self.changed.push(address.object);
        }
        if self.graph[holder].held > MAX_HELD {
            self.leak(&[address], Leak::new(Cause::TooComplex, leak.position));
        }
    }

    /// `roots`, what they hold, and so on.
    pub fn reachable(&self, roots: impl IntoIterator<Item = ObjectId>) -> FxHashSet<ObjectId> {
        let (mut found, mut work) = (FxHashSet::default(), Vec::from_iter(roots));
        while let Some(object) = work.pop() {
            if found.insert(object) {
                work.extend(self.graph.neighbors(object.node()).map(ObjectId::of));
            }
        }
        found
    }
}
