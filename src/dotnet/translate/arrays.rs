//! Vectors and multi-dimensional arrays. Lower bounds are always zero, since C# can make no others.

use super::Translator;
use super::stack::Item;
use crate::dotnet::metadata::{Conversion, Il, Primitive};
use crate::dotnet::universe::{ArrayMethod, Ty, TypeData};
use crate::dotnet::{Attempt, refuse};
use crate::ir::{BinaryOp, Check, CheckedOp, Cond, Fault, Op, Scalar, Type, Value};

/// An element whose indices have been checked.
struct Element {
    array: Value,
    /// What the array is known to be an instance of.
    declared: Option<Ty>,
    address: Value,
}

impl Translator<'_> {
    pub(super) fn vector_of(&mut self, element: Ty) -> Attempt<Ty> {
        self.universe().intern(TypeData::Vector(element))
    }

    fn pop_index(&mut self) -> Attempt<Value> {
        let index = self.pop_scalar()?;
        if self.func.type_of(index).is_int() {
            Ok(index)
        } else {
            refuse("invalid IL: an index is not an integer")
        }
    }

    fn check_length(&mut self, length: Value) -> Attempt<Value> {
        self.emit(Op::Check(Check::Length(self.func.type_of(length))), &[length])?;
        self.coerce(length, Type::I32)
    }

    pub(super) fn new_vector(&mut self, element: Ty) -> Attempt<()> {
        let ty = self.vector_of(element)?;
        self.allocate_with_length(ty)
    }

    /// Pops a length, and pushes a vector or a string.
    pub(super) fn allocate_with_length(&mut self, ty: Ty) -> Attempt<()> {
        let (length, id) =
            (self.pop_index().and_then(|length| self.check_length(length))?, self.importer.ir_type(ty)?);
        let array = self.value(Op::NewArray(id), &[length]);
        self.push_typed(array, ty)
    }

    pub(super) fn vector_length(&mut self) -> Attempt<()> {
        let array = self.pop_object()?;
        let length = self.value(Op::Length, &[array]);
        let is_narrowed = self.next_il() == Some(&Il::Convert(Primitive::Int32, Conversion::Wrapping));
        let length = if is_narrowed { length } else { self.widen_unsigned(length)? };
        self.push_value(length)
    }

    /// Returns the index as an `i32`.
    pub(super) fn check_bounds(&mut self, index: Value, length: Value) -> Attempt<Value> {
        let ty = self.func.type_of(index);
        let length = if ty == Type::I64 { self.widen_unsigned(length)? } else { length };
        self.emit(Op::Check(Check::Bounds(ty)), &[index, length])?;
        self.coerce(index, Type::I32)
    }

    /// The address of the length of one dimension of a multi-dimensional array.
    pub(super) fn dimension(&mut self, ty: Ty, array: Value, dimension: usize) -> Attempt<Value> {
        let id = self.importer.ir_type(ty)?;
        let field = self.importer.decls.types[id].fields()[dimension];
        Ok(self.value(Op::Field(field), &[array]))
    }

    /// Pops an array and its indices. `shape` is its type if it is not a vector.
    fn pop_element(&mut self, element: Ty, shape: Option<(Ty, usize)>) -> Attempt<Element> {
        let rank = shape.map_or(1, |(_, rank)| rank);
        let declared = self.peek_type(rank).filter(|&ty| self.importer.universe.element(ty).is_some());
        let indices = (0..rank).map(|_| self.pop_index()).collect::<Attempt<Vec<_>>>()?;
        let (array, mut flat) = (self.pop_object()?, None);
        for (dimension, &index) in indices.iter().rev().enumerate() {
            let length = match shape {
                Some((ty, _)) => self
                    .dimension(ty, array, dimension)
                    .map(|place| self.builder().load(Scalar::I32, place))?,
                None => self.value(Op::Length, &[array]),
            };
            let (index, mut builder) = (self.check_bounds(index, length)?, self.builder());
            flat = Some(flat.map_or(index, |outer| {
                let rows = builder.binary(BinaryOp::Mul, outer, length);
                builder.binary(BinaryOp::Add, rows, index)
            }));
        }
        let by_access = shape.map_or_else(|| self.vector_of(element), |(ty, _)| Ok(ty))?;
        let mut layout = self.importer.ir_type(by_access)?;
        // The declared type lies the same way, and says more than `ldelem.ref` does.
        if let Some(id) = declared.map(|ty| self.importer.ir_type(ty)).transpose()? {
            let types = &self.importer.decls.types;
            layout = if (types.stride(id), types.elements_offset(id))
                == (types.stride(layout), types.elements_offset(layout))
            {
                id
            } else {
                layout
            };
        }
        Ok(Element {
            array,
            declared,
            address: self.value(Op::Element(layout), &[array, flat.expect("the rank is at least 1")]),
        })
    }

    pub(super) fn load_element(&mut self, element: Ty, shape: Option<(Ty, usize)>) -> Attempt<()> {
        let Element { declared, address, .. } = self.pop_element(element, shape)?;
        let universe = &self.importer.universe;
        let precise = declared
            .and_then(|ty| universe.element(ty))
            .filter(|&own| universe.is_reference(own) && universe.is_reference(element));
        self.load(precise.unwrap_or(element), address, false)
    }

    pub(super) fn store_element(&mut self, element: Ty, shape: Option<(Ty, usize)>) -> Attempt<()> {
        let item = self.pop().and_then(|item| self.realize(item))?;
        let Element { array, declared, address } = self.pop_element(element, shape)?;
        if let (Item::Scalar(value), true) = (&item, self.importer.universe.is_reference(element)) {
            let (value, held) =
                (self.coerce(*value, Type::Ref)?, declared.and_then(|ty| self.importer.universe.element(ty)));
            let fits = match (self.static_types.get(&value), held) {
                (Some(&ty), Some(held)) => self.universe().is_assignable(ty, held)?,
                (None, Some(held)) => held == self.primitive(Primitive::Object)?,
                _ => false,
            };
            let known = declared.filter(|_| fits).map(|ty| self.importer.ir_type(ty)).transpose()?;
            self.emit(Op::Check(Check::Store(known)), &[array, value])?;
        }
        self.store(element, address, item, false)
    }

    pub(super) fn element_address(
        &mut self,
        element: Ty,
        shape: Option<(Ty, usize)>,
        is_readonly: bool,
    ) -> Attempt<()> {
        let Element { array, address, .. } = self.pop_element(element, shape)?;
        if !is_readonly && self.importer.universe.is_reference(element) {
            let exact = shape.map_or_else(|| self.vector_of(element), |(ty, _)| Ok(ty))?;
            let (actual, exact) = (self.value(Op::TypeOf, &[array]), self.type_object(exact)?);
            self.require(Cond::Eq, actual, exact, Fault::ArrayTypeMismatch)?;
        }
        self.push_value(address)
    }

    pub(super) fn array_method(&mut self, ty: Ty, method: ArrayMethod, is_readonly: bool) -> Attempt<()> {
        let TypeData::Array(element, rank) = self.importer.universe.data(ty) else {
            return refuse("invalid IL: a vector is used as a multi-dimensional array");
        };
        let shape = Some((ty, rank as usize));
        match method {
            ArrayMethod::Get => self.load_element(element, shape),
            ArrayMethod::Set => self.store_element(element, shape),
            ArrayMethod::Address => self.element_address(element, shape, is_readonly),
            ArrayMethod::New(count) if count == rank as usize => self.new_array(ty, count),
            ArrayMethod::New(_) => refuse("passlab does not support arrays with lower bounds"),
        }
    }

    fn new_array(&mut self, ty: Ty, rank: usize) -> Attempt<()> {
        let (mut lengths, mut total) = (Vec::new(), self.int(Type::I64, 1));
        for item in self.pop_many(rank)? {
            let length = self
                .scalar(item)
                .and_then(|length| self.coerce(length, Type::I32))
                .and_then(|length| self.check_length(length))?;
            let wide = self.widen_unsigned(length)?;
            total = self.emit(Op::Checked(CheckedOp::Mul, Type::I64), &[total, wide])?[0];
            lengths.push(length);
        }
        self.push_value(total)?;
        self.allocate_with_length(ty)?;
        let array = self.peek(0).expect("it has just been pushed");
        for (dimension, length) in lengths.into_iter().enumerate() {
            let place = self.dimension(ty, array, dimension)?;
            self.builder().store(Scalar::I32, place, length);
        }
        Ok(())
    }
}
