//! Errors, generic code, foreign and standard types, and the traits of pointers.

use std::cmp::Reverse;
use std::collections::{HashSet, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::net::Ipv4Addr;
use std::num::NonZero;
use std::ops::Bound;
use std::time::Duration;

use tallyheap::{Gc, Leaf, Plain, Task};

use crate::support::*;

#[test]
fn try_scope_keeps_a_result_and_frees_everything_on_an_error() {
    for rt in plain_and_stressed(1) {
        rt.run(|t| {
            let parse = |text: &str| {
                t.try_scope(|t| text.parse().map(|len| (list(t, 7), t.keep(list(t, len))).1))
            };
            assert!(parse("x").is_err());
            let failed = t.try_scope::<(), _>(|t| Err(values(list(t, 5)).count()));
            assert_eq!((failed, rt.stats().held.get()), (Err(5), 0));
            assert_list(parse("3").unwrap(), 3);
        });
        assert_books(&rt, 15 * LINK);
    }
}

#[test]
fn try_par_runs_both_branches_and_prefers_the_first_error() {
    for rt in PROCS.into_iter().flat_map(plain_and_stressed) {
        for (a, b) in [(Ok(()), Ok(())), (Err(1), Ok(())), (Ok(()), Err(2)), (Err(1), Err(2))] {
            rt.run(|t| {
                let both = t.try_par(
                    |t| (list(t, 1), a.map(|()| t.keep(list(t, 0)))).1,
                    |t| {
                        let kept = list(t, 3);
                        b.map(|()| t.keep(kept))
                    },
                );
                assert_eq!(both.map(|(_, kept)| assert_list(kept, 3)), a.and(b));
            });
        }
        assert_books(&rt, 4 * 4 * LINK);
    }
}

#[test]
fn try_iterate_stops_at_done_or_at_the_first_error() {
    for rt in plain_and_stressed(1) {
        rt.run(|t| {
            let count_down = |bad| {
                t.try_iterate((100u64, list(t, 0)), |t, (left, next)| match left.checked_sub(1) {
                    None => Ok(t.done(next)),
                    Some(value) if value == bad => Err(value),
                    Some(value) => Ok(t.again((value, Some(t.alloc(Link { value, next }))))),
                })
            };
            assert_eq!((count_down(39).err(), rt.stats().held.get()), (Some(39), 0));
            assert_list(count_down(100).unwrap(), 100);
        });
        assert_books(&rt, 160 * LINK);
    }
}

#[test]
fn a_leaf_keeps_its_type_and_plain_makes_any_type_one() {
    fn larger<T: Leaf + Ord + Copy>(t: &Task, a: T, b: T) -> T {
        let (a, b) = t.par(|t| t.keep(t.alloc(a)), |t| t.keep(b));
        b.max(*a)
    }

    let rt = stressed(2);
    rt.run(|t| {
        assert_eq!(larger(t, (1u8, 'b'), (1, 'a')), (1, 'b'));
        let [low, high] = [1, 2].map(|bits| Plain::new(Ipv4Addr::from_bits(bits)));
        assert_eq!(format!("{:?}", larger(t, low, high)), "0.0.0.2");
        let slot = t.new_ref(low);
        assert!(slot.compare_exchange(t, high, high).is_err());
        slot.compare_exchange(t, low, high).unwrap();
        assert_eq!(slot.get(t).into_inner().to_bits(), 2);
        assert_eq!(t.alloc(Plain::new(u64::isqrt as fn(u64) -> u64))(49), 7);
    });
    assert_books(&rt, 4 * object_bytes(8));
}

#[test]
fn pointers_inside_standard_types_are_updated() {
    for rt in plain_and_stressed(1) {
        rt.run(|t| {
            let kept = t.scope(|t| {
                litter(t);
                let n = |n: u64| t.alloc(n);
                let inline = (Ok::<_, ()>(n(1)), Err::<(), _>(n(2)), Bound::Excluded(n(3)));
                let leaves = (Duration::from_secs(1), NonZero::<u8>::MAX, 1..2u8, "static");
                let owners = (vec![n(6)], VecDeque::from([n(7)]), Box::new(n(8)));
                let boxed: Box<[_]> = Box::new([n(9)]);
                t.keep((inline, Reverse(n(4)), [n(5)], owners, boxed, leaves, String::from("own")))
            });
            assert_eq!(rt.stats().held.get(), 9 * object_bytes(8));
            litter(t);
            assert_eq!(
                format!("{kept:?}"),
                "((Ok(1), Err(2), Excluded(3)), Reverse(4), [5], ([6], [7], 8), [9], \
                 (1s, 255, 1..2, \"static\"), \"own\")"
            );
        });
    }
}

#[test]
fn pointers_compare_hash_and_print_as_their_targets() {
    runtime(1).run(|t| {
        let all = |n: u8| {
            (
                t.alloc(n),
                t.alloc_slice([n, 0]),
                t.alloc_str(&n.to_string()),
                t.alloc_owned(vec![n], 0),
            )
        };
        let (one, twin, two) = (all(1), all(1), all(2));
        assert!(one == twin && !Gc::ptr_eq(one.0, twin.0));
        assert!(one.0 < two.0 && one.1 < two.1 && one.2 < two.2 && one.3 < two.3);
        assert!(one.cmp(&twin).is_eq() && one != two);
        let (hasher, plain) = (RandomState::new(), (1u8, &[1u8, 0][..], "1", vec![1u8]));
        assert_eq!(hasher.hash_one(one), hasher.hash_one(&plain));
        assert_eq!(format!("{one:?}"), format!("{plain:?}"));
        assert_eq!(format!("{:>3}{:>3}", one.0, two.2), "  1  2");
        assert!(HashSet::from([one.2]).contains("1"));
    });
}

#[test]
fn holders_compare_by_identity() {
    runtime(1).run(|t| {
        let [a, b] = [(); 2].map(|()| (t.new_ref(()), t.new_array(0, 1u8)));
        assert!(a == t.scope(|t| t.keep(a)) && a.0 != b.0 && a.1 != b.1);
        assert_eq!(format!("{a:?}"), "(Ref(..), Array(..))");
    });
}
