//! The C library's math functions, which .NET calls too, so that results agree to the last bit.

use crate::ir::{MathFn, Type};

macro_rules! functions {
    ($($variant:ident $double:ident $single:ident ($($arg:ident),*);)*) => {
        // SAFETY: these are C99's signatures, and the functions take any values.
        unsafe extern "C" {$(
            safe fn $double($($arg: f64),*) -> f64;
            safe fn $single($($arg: f32),*) -> f32;
        )*}

        pub(super) fn address(function: MathFn, ty: Type) -> u64 {
            match function {$(
                MathFn::$variant if ty == Type::F32 => $single as *const () as u64,
                MathFn::$variant => $double as *const () as u64,
            )*}
        }

        /// Calls a function on the bits of its arguments.
        pub(crate) fn call(function: MathFn, ty: Type, args: &[u64]) -> u64 {
            match (function, args) {$(
                (MathFn::$variant, &[$($arg),*]) if ty == Type::F32 => $single($(f32::from_bits($arg as u32)),*).to_bits().into(),
                (MathFn::$variant, &[$($arg),*]) => $double($(f64::from_bits($arg)),*).to_bits(),)*
                _ => unreachable!("the verifier counts arguments"),
            }
        }
    };
}

functions! {
    Sin sin sinf (x);
    Cos cos cosf (x);
    Tan tan tanf (x);
    Asin asin asinf (x);
    Acos acos acosf (x);
    Atan atan atanf (x);
    Sinh sinh sinhf (x);
    Cosh cosh coshf (x);
    Tanh tanh tanhf (x);
    Asinh asinh asinhf (x);
    Acosh acosh acoshf (x);
    Atanh atanh atanhf (x);
    Cbrt cbrt cbrtf (x);
    Exp exp expf (x);
    Log log logf (x);
    Log2 log2 log2f (x);
    Log10 log10 log10f (x);
    Atan2 atan2 atan2f (y, x);
    Pow pow powf (x, y);
    Fmod fmod fmodf (x, y);
    Fma fma fmaf (x, y, z);
}
