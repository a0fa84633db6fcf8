//! What a value's definition alone says about it.

use crate::ir::{Constant, Declarations, Function, Op, TypeId, Value};

/// The type of the object that `value` is, if it is made or named right there. Such a value is not null.
pub fn exact_type(func: &Function, decls: &Declarations, value: Value) -> Option<TypeId> {
    match (func.as_constant(value), func.expr(value)) {
        (Some(Constant::String(_)), _) => decls.types.string_type(),
        (Some(Constant::Type(_)), _) | (_, Some((Op::TypeOf, _))) => decls.types.metaclass(),
        (_, Some((op, _))) => op.allocated_type(),
        _ => None,
    }
}

/// Whether `value` is a pointer that cannot be null.
pub fn is_never_null(func: &Function, mut value: Value) -> bool {
    loop {
        match (func.as_constant(value), func.expr(value)) {
            (Some(constant), _) => return !matches!(constant, Constant::Bits(_, 0)),
            (_, Some((Op::New(_) | Op::NewArray(_) | Op::TypeOf | Op::StackAlloc, _))) => return true,
            // These are offsets from an object, so they are not zero even where it is null.
            (_, Some((Op::Element(_) | Op::Unbox(_), _))) => return true,
            (_, Some((Op::Field(_), &[base]))) if func.type_of(base) == crate::ir::Type::Ref => return true,
            (_, Some((Op::Field(_) | Op::Reinterpret(_), &[base]))) => value = base,
            _ => return false,
        }
    }
}
