//! `#[derive(Trace)]` finds every pointer of every shape of type.

use std::fmt::Debug;
use std::marker::PhantomData;

use tallyheap::{Gc, Slice, Str, Trace};

use crate::support::*;

/// Builds the value in a collected scope, and checks that it prints the same afterwards and that
/// `$bytes` survived. A pointer that the derive missed would lose its bytes.
macro_rules! assert_survives {
    ($bytes:expr, |$t:ident| $value:expr) => {{
        let rt = stressed(1);
        rt.run(|t| {
            let (printed, kept) = t.scope(|$t| {
                let object = $t.alloc($value);
                $t.keep((format!("{object:?}"), object))
            });
            assert_eq!(rt.stats().held.get(), $bytes);
            assert_eq!(format!("{kept:?}"), printed);
        });
        assert_eq!(assert_books(&rt, $bytes).collections, 1);
    }};
}

const NUMBER: u64 = object_bytes(8);

#[test]
fn structs() {
    #[derive(Trace, Debug)]
    struct Named<'h> {
        number: Gc<'h, u64>,
        plain: u64,
        r#type: Str<'h>,
        relocator: Slice<'h, Gc<'h, u64>>,
    }
    #[derive(Trace, Debug)]
    struct Tuple<'a>(u64, Gc<'a, u64>, Gc<'a, u64>);
    #[derive(Trace, Debug)]
    struct Unit;

    assert_survives!(object_bytes(32) + 2 * NUMBER + slice_bytes(4) + slice_bytes(8), |t| Named {
        number: t.alloc(1),
        plain: 2,
        r#type: t.alloc_str("text"),
        relocator: t.alloc_slice([t.alloc(3)]),
    });
    assert_survives!(object_bytes(24) + 2 * NUMBER, |t| Tuple(1, t.alloc(2), t.alloc(3)));
    assert_survives!(object_bytes(0), |t| Unit);
}

#[test]
fn enums() {
    #[derive(Trace, Debug)]
    #[repr(u64)]
    enum Shape<'h> {
        Unit = 7,
        Tuple(u64, Gc<'h, u64>),
        Named { left: Gc<'h, u64>, right: Gc<'h, Shape<'h>> },
    }

    let shape = object_bytes(24);
    assert_survives!(shape, |t| Shape::Unit);
    assert_survives!(shape + NUMBER, |t| Shape::Tuple(1, t.alloc(2)));
    assert_survives!(2 * (shape + NUMBER), |t| Shape::Named {
        left: t.alloc(1),
        right: t.alloc(Shape::Tuple(2, t.alloc(3))),
    });
}

#[test]
fn empty_enums() {
    #[derive(Trace, Debug)]
    enum Never {}

    assert_survives!(object_bytes(8) + NUMBER, |t| Ok::<_, Never>(t.alloc(1u64)));
}

#[test]
fn type_parameters() {
    #[derive(Trace, Debug)]
    struct Pair<A, B = u64>(A, B);
    #[derive(Trace, Debug)]
    struct Chain<'h, T: Trace>(T, Option<Gc<'h, Chain<'h, T>>>);
    #[derive(Trace, Debug)]
    struct Marked<T>(u64, PhantomData<T>);

    assert_survives!(object_bytes(16) + NUMBER, |t| Pair(1u64, t.alloc(2u64)));
    assert_survives!(2 * (object_bytes(16) + NUMBER), |t| {
        Chain(t.alloc(1u64), Some(t.alloc(Chain(t.alloc(2u64), None))))
    });
    assert_survives!(object_bytes(8), |t| Marked::<Str>(1, PhantomData));
}

#[test]
fn bounds_and_where_clauses() {
    #[derive(Trace, Debug)]
    struct Inline<'h, K: Ord + Copy + Trace>(K, Gc<'h, K>);
    #[derive(Trace, Debug)]
    struct Clause<'h, K, V>(K, Gc<'h, V>)
    where
        K: Ord,
        V: Trace + Debug + 'h;

    assert_survives!(object_bytes(16) + NUMBER, |t| Inline(1u64, t.alloc(2u64)));
    assert_survives!(object_bytes(16) + slice_bytes(3) + 2 * NUMBER, |t| {
        Clause(t.alloc_str("key"), t.alloc(t.alloc(2u64)))
    });
}

#[test]
fn const_parameters() {
    #[derive(Trace, Debug)]
    struct Fan<'h, T: Trace, const N: usize = 2>([Gc<'h, T>; N]);

    assert_survives!(object_bytes(24) + 3 * NUMBER, |t| Fan([1u64, 2, 3].map(|n| t.alloc(n))));
    assert_survives!(object_bytes(0), |t| Fan::<u64, 0>([]));
}

#[test]
fn standard_containers_as_fields() {
    #[derive(Trace, Debug)]
    struct Fields<'h> {
        option: Option<Gc<'h, u64>>,
        result: Result<(), Gc<'h, u64>>,
        tuple: (u64, Gc<'h, u64>),
    }

    assert_survives!(object_bytes(32) + 3 * NUMBER, |t| Fields {
        option: Some(t.alloc(1)),
        result: Err(t.alloc(2)),
        tuple: (3, t.alloc(4)),
    });
}

#[test]
fn a_derived_result_without_pointers_frees_its_scope_at_once() {
    #[derive(Trace)]
    struct Summary<T> {
        sum: T,
    }

    let rt = runtime(1);
    rt.run(|t| {
        let summary = t.scope(|t| t.keep(Summary { sum: values(list(t, 10)).sum::<u64>() }));
        assert_eq!((summary.sum, rt.stats().held.get()), (45, 0));
    });
    assert_eq!(assert_books(&rt, 10 * LINK).collections, 0);
}
