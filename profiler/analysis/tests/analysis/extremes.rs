//! Any name stays text, and any figure is borne.

use proptest::collection::vec;
use proptest::prelude::*;
use tallyheap_analysis::Comparison;
use tallyheap_format::{
    Absent, Overhead, Retainer, SampledAt, SiteShare, SiteTotal, SizeClass, TypeShare,
};

use crate::draft::{Draft, columns, parse, seeded};

#[test]
fn names_steer_no_terminal_and_end_no_element() {
    let name = "\x1b[2J\u{9b}\r\u{202e}</script><!--";
    let mut draft = Draft::new(1);
    let scope = draft.scope(0, 1, name);
    let site = draft.site(scope, 2, name);
    let text = draft.text(name);
    draft.names.sites[site as usize].label = text;
    draft.names.sites[site as usize].place.file = text;
    draft.start.program = name.into();
    draft.hold(scope, site, 8, 8);
    draft.retain(0, site, 8);
    draft.profile.overheads.push(Overhead { name: name.into(), bytes: 8 });
    let report = draft.report();
    let comparison = Comparison::new(&Draft::new(1).report(), &report);
    for text in [report.to_string(), comparison.to_string()] {
        assert!(text.contains(r"\u{1b}[2J"), "{text}");
        assert!(!text.contains(['\x1b', '\u{9b}', '\r', '\u{202e}']), "{text:?}");
    }
    for page in [report.to_html(), comparison.to_html()] {
        assert_eq!((page.matches("</script").count(), page.matches("<!--").count()), (2, 0));
    }
    assert_eq!(draft.json()["sites"][0]["type"], name);
}

pub fn figure() -> impl Strategy<Value = u64> {
    prop_oneof![0..3_u64, 0..1000_u64, Just(u64::MAX), any::<u64>()]
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn figures_that_contradict_each_other_cause_no_panic(
        rows in vec((0..2_u32, 0..5_u32, proptest::array::uniform8(figure())), 0..8),
        [interval, before, held, allocated, peak] in proptest::array::uniform5(figure()),
    ) {
        let mut draft = Draft::new(interval);
        draft.scope(0, 1, "");
        for line in 1..5 {
            draft.site(line % 2, line / 2, "T");
        }
        let Draft { start, profile, totals, .. } = &mut draft;
        (start.held_before, profile.held, profile.retainers.held) = (before, held, peak);
        (totals.total.allocated, totals.total.peak_held) = (allocated, peak);
        for (i, &(holder, site, [a, b, samples, objects, bytes, kept, garbage, unexamined])) in rows.iter().enumerate() {
            profile.types.push(TypeShare { holder, site, objects: a, bytes: b });
            profile.sites.push(SiteShare { holder, site, samples, objects, bytes, kept, garbage, unexamined });
            totals.sites.push(SiteTotal { site, samples, objects, bytes: a, outlived: kept, unexamined });
            let sampled = vec![SampledAt { site, samples }; 2];
            profile.retainers.nodes.push(Retainer { parent: i as u32 / 2, holder, site, objects, bytes, sampled });
            profile.sizes.push(SizeClass { bits: holder * 63, objects, bytes });
            profile.absent.push(Absent { proc: site, bytes });
            profile.overheads.push(Overhead { name: String::new(), bytes });
            profile.procs.push(bytes);
        }
        let report = draft.report();
        prop_assert!(report.to_string().starts_with("The "));
        prop_assert!(Comparison::new(&report, &report).to_string().starts_with("The peak is unchanged"));
        let sites = columns(&parse(&report.to_json())["sites"], ["bytes_at_peak"]);
        let by_site = sites.iter().fold(0, |sum, [bytes]| bytes.saturating_add(sum));
        prop_assert_eq!(by_site, rows.iter().fold(0, |sum, row| row.2[1].saturating_add(sum)));
    }
}
