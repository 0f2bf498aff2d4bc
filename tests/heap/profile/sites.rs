//! What a site is, and what is known of each.

use std::collections::BTreeSet;

use tallyheap::{Label, Task};

use super::{Line, Recorded, Scratch, at, procs, record};
use crate::support::*;

/// The lines of the open scopes for each site of a line, outermost first.
fn chains(recorded: &Recorded, line: &Line) -> BTreeSet<Vec<u32>> {
    let sites = recorded.totals.sites.iter().filter(|total| recorded.is_at(total.site, line));
    let chain = |site| {
        let links = recorded.names.chain(recorded.names.site(site).scope);
        let mut lines: Vec<_> = links.map(|scope| scope.place.line).collect();
        lines.reverse();
        lines
    };
    sites.map(|total| chain(total.site)).collect()
}

#[test]
fn a_site_has_its_file_line_type_and_scopes() {
    let [run, scope, inner, outer] = std::array::from_fn(|_| Line::new());
    let recorded = record(procs(1), true, |rt| {
        let inside = |t: &Task| _ = at(&inner, t.new_ref(1u32));
        let body = |t: &Task| {
            at(&scope, t.join(inside, |_| ()));
            at(&outer, t.alloc_slice([1u16; 100])).len()
        };
        at(&run, rt.run(body));
    });
    let lines = |all: &[&Line]| all.iter().map(|line| *line.get().unwrap()).collect::<Vec<_>>();
    assert_eq!(chains(&recorded, &inner), [lines(&[&run, &scope])].into());
    assert_eq!(chains(&recorded, &outer), [lines(&[&run])].into());
    let top = &recorded.report["sites"][0];
    assert_eq!((&top["file"], &top["type"]), (&file!().into(), &"[u16]".into()));
    assert_eq!(recorded.report["sites"][1]["type"], "Ref<u32>");
}

#[test]
fn recursion_is_folded_and_a_stolen_branch_knows_its_ancestors() {
    fn descend(t: &Task, depth: u32, leaf: &Line) -> u64 {
        match depth {
            0 => *at(leaf, t.alloc(0u64)),
            _ => t.join(|t| descend(t, depth - 1, leaf), |t| descend(t, depth - 1, leaf)).0,
        }
    }
    let leaf = Line::new();
    let recorded = record(procs(2), true, |rt| {
        rt.run(|t| {
            t.scope(|t| {
                par_apart(
                    rt,
                    t,
                    |t| t.keep(descend(t, 9, &leaf)),
                    |t| t.keep(descend(t, 9, &leaf)),
                );
                t.keep(())
            });
        });
    });
    let lengths: Vec<_> = chains(&recorded, &leaf).iter().map(Vec::len).collect();
    assert_eq!(lengths, [4]);
    assert_eq!(recorded.total(&leaf, |site| site.objects), 1024);
}

#[test]
fn garbage_is_told_from_what_outlives_its_scope() {
    // Small scopes are never collected, and large ones are.
    for (scopes, len) in [(1000, 5), (2, 100_000u64)] {
        let [kept, stored, dropped, waiting] = std::array::from_fn(|_| Line::new());
        let recorded = record(procs(1), true, |rt| {
            rt.run(|t| {
                let slots = t.new_array(scopes, None::<tallyheap::Gc<u32>>);
                for index in 0..scopes {
                    t.scope(|t| {
                        (0..len).for_each(|i| _ = at(&dropped, t.alloc(i)));
                        if index % 2 == 0 {
                            slots.set(t, index, Some(at(&stored, t.alloc(1u32))));
                        }
                        let link = |next, value| Some(at(&kept, t.alloc(Link { value, next })));
                        t.keep((0..len).fold(None, link))
                    });
                }
                (0..300_000u64).for_each(|i| _ = at(&waiting, t.alloc(i)));
            });
        });
        let objects = scopes as u64 * len;
        let outlived = [&kept, &stored, &dropped, &waiting]
            .map(|line| recorded.total(line, |site| site.outlived + site.unexamined));
        assert_eq!(outlived, [objects * LINK, scopes as u64 / 2 * 16, 0, 0]);
        let fates = |line| {
            let shares = recorded.peak().sites.iter().filter(|s| recorded.is_at(s.site, line));
            shares.fold([0; 3], |[a, b, c], s| [a + s.bytes, b + s.kept, c + s.garbage])
        };
        assert_eq!(fates(&kept), [objects * LINK, objects * LINK, 0]);
        assert_eq!(fates(&waiting), [300_000 * 16, 0, 0]);
        let garbage = if len == 5 { objects * 16 } else { 0 };
        assert_eq!(fates(&dropped), [garbage, 0, garbage]);
    }
}

#[test]
fn each_object_is_in_the_range_of_one_holder() {
    let scope = Line::new();
    let recorded = record(procs(1), false, |rt| {
        rt.run(|t| {
            list(t, 5000);
            at(&scope, t.scope(|t| t.keep(values(list(t, 70_000)).count())));
        });
    });
    let line = |holder: u32| recorded.names.scopes[holder as usize].place.line;
    let held: Vec<_> = (recorded.peak().types.iter())
        .map(|share| (Some(&line(share.holder)) == scope.get(), share.bytes))
        .collect();
    assert_eq!(held, [(true, 70_000 * LINK), (false, 5000 * LINK)]);
}

#[test]
fn labels_name_scopes_and_objects_and_survive_collections() {
    let [function, class] = ["parse\n<b>", "Token"].map(Label::new);
    assert_eq!(class, Label::new("Token"));
    for exact in [true, false] {
        let recorded = record(procs(1), exact, |rt| {
            rt.run(|t| {
                t.scope(|t| {
                    t.label_scope(function);
                    t.collect_next();
                    t.keep(t.labelled(class, || {
                        t.scope(|t| t.keep(t.alloc(0u64)));
                        list(t, 1000)
                    }))
                });
                list(t, 3000);
            });
        });
        let (names, types) = (&recorded.names, &recorded.peak().types);
        let label = |site| names.text(names.site(site).label);
        let by_label: Vec<_> = types.iter().map(|share| (label(share.site), share.bytes)).collect();
        assert_eq!(by_label, [("", 3000 * LINK), ("Token", 1000 * LINK)]);
        let token =
            recorded.totals.sites.iter().find(|total| label(total.site) == "Token").unwrap();
        let innermost = names.chain(names.site(token.site).scope).next().unwrap();
        assert_eq!(names.text(innermost.label), function.name());
    }
}

#[test]
fn a_label_ends_with_its_call_on_a_persistent_state() {
    let recorded = record(procs(1), true, |rt| {
        let state = rt.persistent(|t| t.keep(t.alloc(0u64)));
        state.read(|t, _| t.label_scope(Label::new("earlier")));
        state.read(|t, _| _ = list(t, 10));
    });
    assert!(recorded.names.scopes.iter().all(|scope| scope.label == 0));
}

#[test]
fn a_second_recording_has_no_samples_of_the_first() {
    let (first, second, rt) = (Scratch::new(), Scratch::new(), runtime(1));
    rt.run(|t| {
        for (scratch, len) in [(&first, 100), (&second, 7)] {
            rt.start_recording(scratch.recorder(true)).unwrap();
            list(t, len);
            rt.stop_recording().unwrap();
        }
    });
    let recorded = Recorded::read(&second.path);
    let by_site: u64 = recorded.peak().sites.iter().map(|share| share.bytes).sum();
    assert_eq!((by_site, recorded.type_at_peak("Link")), (7 * LINK, 107 * LINK));
}
