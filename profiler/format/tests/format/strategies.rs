//! Random recordings that are valid.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use tallyheap_format::*;

/// Numbers of every encoded length.
fn number() -> impl Strategy<Value = u64> + Clone {
    prop_oneof![Just(0), Just(u64::MAX), (any::<u64>(), 0..64).prop_map(|(n, shift)| n >> shift)]
}

fn numbers<const N: usize>() -> impl Strategy<Value = [u64; N]> {
    vec(number(), N).prop_map(|numbers| numbers.try_into().unwrap())
}

/// Some repeat themselves, so that their frames are compressed.
fn text() -> impl Strategy<Value = String> {
    (vec(any::<char>(), 0..6), 1..8_usize).prop_map(|(text, n)| String::from_iter(text).repeat(n))
}

/// One of the numbers below `count`.
fn index(choice: u64, count: usize) -> u32 {
    (choice % count as u64) as u32
}

/// The lengths of the tables, which bound what a frame may refer to.
#[derive(Clone, Copy, Debug)]
struct Lengths {
    texts: usize,
    scopes: usize,
    sites: usize,
}

impl Lengths {
    fn place(self, [file, line, column]: [u64; 3]) -> Place {
        Place { file: index(file, self.texts), line: line as u32, column: column as u32 }
    }

    fn scope(self, choice: u64) -> ScopeId {
        index(choice, self.scopes)
    }

    fn site(self, choice: u64) -> SiteId {
        index(choice, self.sites)
    }
}

fn start() -> impl Strategy<Value = Start> {
    (numbers::<8>(), text(), any::<bool>()).prop_map(|(n, program, trace)| Start {
        session: n[0],
        pid: n[1] as u32,
        program,
        unix_millis: n[2],
        procs: n[3] as u32,
        chunk_size: n[4],
        sample_interval: n[5],
        peak_factor: n[6] as u32,
        held_before: n[7],
        trace,
    })
}

fn names(of: Lengths) -> impl Strategy<Value = Names> {
    let scopes = vec((numbers::<2>(), numbers()), of.scopes - 1).prop_map(move |scopes| {
        let scope = |(([parent, label], place), earlier): (([u64; 2], _), _)| Scope {
            parent: index(parent, earlier),
            place: of.place(place),
            label: index(label, of.texts),
        };
        scopes.into_iter().zip(1..).map(scope).collect()
    });
    let site = (numbers::<3>(), numbers()).prop_map(move |(n, place)| Site {
        scope: of.scope(n[0]),
        place: of.place(place),
        type_name: index(n[1], of.texts),
        label: index(n[2], of.texts),
    });
    (vec(text(), of.texts - 1), scopes, vec(site, of.sites - 1))
        .prop_map(|(texts, scopes, sites)| Names { texts, scopes, sites })
}

fn counters() -> impl Strategy<Value = Counters> {
    numbers::<9>().prop_map(|n| Counters {
        allocated: n[0],
        held: n[1],
        peak_held: n[2],
        mapped: n[3],
        peak_mapped: n[4],
        collections: n[5],
        collection_nanos: n[6],
        copied: n[7],
        steals: n[8],
    })
}

fn sizes() -> impl Strategy<Value = Vec<SizeClass>> {
    let class = |(bits, [objects, bytes]): (u32, [u64; 2])| SizeClass { bits, objects, bytes };
    vec((0..64_u32, numbers()).prop_map(class), 0..3)
}

fn totals(of: Lengths) -> impl Strategy<Value = Totals> {
    let site = numbers::<6>().prop_map(move |n| SiteTotal {
        site: of.site(n[0]),
        samples: n[1],
        objects: n[2],
        bytes: n[3],
        outlived: n[4],
        unexamined: n[5],
    });
    (number(), counters(), vec(counters(), 0..3), number(), vec(site, 0..3), sizes()).prop_map(
        |(micros, total, procs, peak_precision, sites, sizes)| Totals {
            micros,
            total,
            procs,
            peak_precision,
            sites,
            sizes,
        },
    )
}

fn retainers(of: Lengths) -> impl Strategy<Value = Retainers> {
    let sampled =
        numbers().prop_map(move |[site, samples]| SampledAt { site: of.site(site), samples });
    let node = move |((n, sampled), position): (([u64; 5], _), _)| Retainer {
        parent: index(n[0], position),
        holder: of.scope(n[1]),
        site: of.site(n[2]),
        objects: n[3],
        bytes: n[4],
        sampled,
    };
    (number(), vec((numbers(), vec(sampled, 0..2)), 0..4)).prop_map(move |(held, nodes)| {
        Retainers { held, nodes: nodes.into_iter().zip(1..).map(node).collect() }
    })
}

fn profile(of: Lengths) -> impl Strategy<Value = Profile> {
    let cause = select(vec![Cause::Growth, Cause::Reclaim, Cause::Refusal, Cause::End]);
    let overhead = (text(), number()).prop_map(|(name, bytes)| Overhead { name, bytes });
    let absent = (any::<u32>(), number()).prop_map(|(proc, bytes)| Absent { proc, bytes });
    let by_type = numbers::<4>().prop_map(move |n| TypeShare {
        holder: of.scope(n[0]),
        site: of.site(n[1]),
        objects: n[2],
        bytes: n[3],
    });
    let by_site = numbers::<8>().prop_map(move |n| SiteShare {
        holder: of.scope(n[0]),
        site: of.site(n[1]),
        samples: n[2],
        objects: n[3],
        bytes: n[4],
        kept: n[5],
        garbage: n[6],
        unexamined: n[7],
    });
    let memory = (numbers::<4>(), vec(overhead, 0..3), vec(absent, 0..2), vec(number(), 0..3));
    (cause, memory, vec(by_type, 0..3), vec(by_site, 0..3), sizes(), retainers(of)).prop_map(
        |(cause, (n, overheads, absent, procs), types, sites, sizes, retainers)| Profile {
            micros: n[0],
            cause,
            held: n[1],
            mapped: n[2],
            overheads,
            absent,
            outside: n[3],
            procs,
            types,
            sites,
            sizes,
            retainers,
        },
    )
}

fn reduction() -> impl Strategy<Value = Reduction> {
    (numbers::<8>(), any::<[bool; 4]>()).prop_map(|(n, flags)| Reduction {
        threshold_micros: flags[0].then_some(n[0]),
        interval_micros: flags[1].then_some(n[1].max(1)),
        combine: if flags[2] { Combine::Max } else { Combine::Mean },
        end_micros: n[2],
        kept: Portion { allocations: n[3], weight: n[4] },
        removed: Portion { allocations: n[5], weight: n[6] },
        thinned: n[7],
        incomplete: flags[3],
    })
}

fn event(of: Lengths, procs: u32) -> impl Strategy<Value = Event> {
    (number(), 0..7, numbers::<6>(), any::<bool>()).prop_map(move |(micros, tag, n, flag)| {
        let [a, b, c, d, ..] = n;
        let [proc, victim] = [n[4], n[5]].map(|choice| index(choice, procs as usize));
        let (site, scope, reason) = (of.site(d), of.scope(d), index(n[5], of.texts));
        let collection =
            Collection { proc, scope, reason, young: flag, nanos: a, condemned: b, survived: c };
        let kind = match tag {
            0 => EventKind::Birth(a, Allocation { site, size: b, weight: c, synthetic: flag }),
            1 => EventKind::Death(a),
            2 => EventKind::Collection(collection),
            3 => EventKind::Steal(Steal { thief: proc, victim }),
            4 => EventKind::Reading(Reading { allocated: a, held: b, highest: c, mapped: d }),
            5 => EventKind::ProcReading(ProcReading { proc, allocated: a, held: b }),
            _ => EventKind::Dropped(a),
        };
        Event { micros, kind }
    })
}

fn trace(of: Lengths, procs: u32) -> impl Strategy<Value = Vec<Frame>> {
    vec(event(of, procs), 0..8).prop_map(|mut events| {
        events.sort_by_key(|event| event.micros);
        events.chunks(4).map(|part| Frame::Events(Events(part.to_vec()))).collect()
    })
}

/// The frames of a complete recording.
pub fn recording() -> impl Strategy<Value = Vec<Frame>> {
    (1..5_usize, 1..5_usize, 1..5_usize, start()).prop_flat_map(|(texts, scopes, sites, start)| {
        let of = Lengths { texts, scopes, sites };
        let start = Start { procs: start.procs.max(1), ..start };
        let reductions = vec(reduction().prop_map(Frame::Reduction), 0..2);
        let figures =
            prop_oneof![totals(of).prop_map(Frame::Totals), profile(of).prop_map(Frame::Profile)];
        (reductions, names(of), trace(of, start.procs), vec(figures, 0..4)).prop_map(
            move |(reductions, names, trace, figures)| {
                let (start, names) = (Frame::Start(start.clone()), Frame::Names(names));
                [vec![start], reductions, vec![names], trace, figures, vec![Frame::End]].concat()
            },
        )
    })
}
