//! `tallyheap export`.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use tallyheap_analysis::export::{self, Perfetto};
use tallyheap_analysis::{Heap, Recording, Stream};
use tallyheap_format::{Absent, Snapshot};

use crate::input::Input;
use crate::message::Failure;
use crate::output::Output;
use crate::record::NO_TRACE;

/// Convert a recording for another tool
#[derive(clap::Args)]
pub struct Export {
    /// The recording, or - for standard input
    file: PathBuf,
    /// The format to write
    #[arg(long)]
    format: Format,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Objects and bytes, allocated and at the peak, for `go tool pprof`
    Pprof,
    /// Bytes at the peak, as folded stacks for flame graphs
    Folded,
    /// The counters, collections and steals of a trace, for ui.perfetto.dev
    Perfetto,
    /// The objects of a snapshot, for the Memory panel of Chrome's DevTools
    Heapsnapshot,
}

impl Export {
    pub fn run(self) -> Result<(), Failure> {
        let input = Input::open(&self.file)?;
        let output = Output::to(&self.output, &[&input])?;
        let is_binary = matches!(self.format, Format::Pprof | Format::Perfetto);
        if is_binary && output.is_stdout() && io::stdout().is_terminal() {
            return Err(Failure::new("the format is binary: send it to a file or a pipe"));
        }
        match self.format {
            Format::Pprof => profile(&input, output, |from, out| export::pprof(from, out)),
            Format::Folded => profile(&input, output, |from, out| export::folded(from, out)),
            Format::Perfetto => trace(&input, output),
            Format::Heapsnapshot => objects(&input, output),
        }
    }
}

fn profile(
    input: &Input,
    output: Output,
    convert: fn(&Recording, &mut dyn Write) -> io::Result<()>,
) -> Result<(), Failure> {
    let recording = input.read()?;
    if recording.profile().is_none() {
        input.warn("the recording has no profile, so the export has nothing at the peak");
    }
    if let Some(snapshot) = recording.snapshot() {
        input.warn("it is a snapshot, so the export is of that moment and not of the peak");
        warn_of_absent(input, snapshot);
    }
    output.write(|out| convert(&recording, out))
}

fn objects(input: &Input, output: Output) -> Result<(), Failure> {
    let heap = Heap::read(input.reader()).map_err(|cause| input.failure("export", cause))?;
    if let Some(damage) = heap.damage() {
        input.warn_of_damage(damage);
    }
    warn_of_absent(input, heap.snapshot());
    output.write(|out| export::heapsnapshot(&heap, out))
}

fn warn_of_absent(input: &Input, snapshot: &Snapshot) {
    for Absent { proc, bytes } in &snapshot.absent {
        input.warn(format_args!(
            "processor {proc} did not stop in time: {bytes} bytes are left out"
        ));
    }
}

fn trace(input: &Input, output: Output) -> Result<(), Failure> {
    let mut stream = Stream::new(input.reader()).map_err(|cause| input.failure("read", cause))?;
    if !stream.start().trace {
        return Err(input.failure("export", NO_TRACE));
    }
    let recording = output.try_write(|out| {
        let mut perfetto = Perfetto::new(stream.start(), out)?;
        let read = loop {
            match stream.next() {
                Some(Ok(event)) => perfetto.write(&event, stream.names())?,
                Some(Err(cause)) => break Err(cause),
                None => break stream.finish(),
            }
        };
        Ok(read.map_err(|cause| input.failure("read", cause)))
    })?;
    recording.inspect(|recording| input.warn_if_incomplete(recording));
    Ok(())
}
