//! What the fuzz targets do with a file. `docs/format.md` says how to run them.
#![forbid(unsafe_code)]

use std::hint::black_box;
use std::io;
use std::time::Duration;

use tallyheap_analysis::snapshot::By;
use tallyheap_analysis::{Comparison, Heap, Recording, Report, Stream, Strip, StripError, export};
use tallyheap_format::Combine;

/// Reports, exports and strips `file`. The bits of `choice` are the options of the strip.
///
/// # Panics
/// If any of that does, or the stripped file is damaged or has lost its figures.
pub fn exercise(file: &[u8], choice: u8) {
    if let Ok(heap) = Heap::read(file) {
        explore(&heap);
    }
    let Ok(recording) = Recording::read(file) else { return };
    let report = Report::new(&recording);
    black_box((report.to_string(), report.to_json()));
    export::folded(&recording, io::sink()).unwrap();
    let mut stream = Stream::new(file).unwrap();
    let mut perfetto = export::Perfetto::new(stream.start(), io::sink()).unwrap();
    while let Some(event) = stream.next() {
        perfetto.write(&event.unwrap(), stream.names()).unwrap();
    }

    let stripped = match options(choice).read(file) {
        Err(StripError::NoTrace | StripError::TooOften) => return,
        stripped => stripped.unwrap(),
    };
    let mut output = Vec::new();
    stripped.write(&mut output).unwrap();
    let result = Recording::read(&output[..]).unwrap();
    assert_eq!((result.damage(), result.is_complete()), (None, recording.is_complete()));
    assert_eq!((result.totals(), result.profile()), (recording.totals(), recording.profile()));
    black_box(Comparison::new(&Report::new(&result), &report).to_string());
}

fn explore(heap: &Heap) {
    assert_eq!(heap.undominated().map(|object| object.retained()).sum::<u64>(), heap.bytes());
    for by in [By::Type, By::Site, By::Label, By::Scope] {
        for bin in heap.bins(by) {
            assert!((bin.bytes()..=heap.bytes()).contains(&bin.retained()));
            assert!(bin.members().next().unwrap().path().next().unwrap().is_root());
            black_box(bin.name());
        }
        assert!(heap.since(heap, by).is_empty());
    }
    export::heapsnapshot(heap, io::sink()).unwrap();
}

fn options(choice: u8) -> Strip {
    let duration = |bits: u8| {
        [None, Some(1), Some(100), Some(u64::MAX)][usize::from(bits & 3)].map(Duration::from_micros)
    };
    let combine = if choice & 16 == 0 { Combine::Max } else { Combine::Mean };
    let strip =
        duration(choice).map_or(Strip::new(), |threshold| Strip::new().threshold(threshold));
    duration(choice >> 2).map_or(strip, |interval| strip.interval(interval, combine))
}
