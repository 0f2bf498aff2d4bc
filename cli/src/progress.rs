//! A progress bar on standard error, if that is a terminal.

use std::io::{self, Read, Write};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

/// Fewer bytes than this take no time worth showing.
const LONG: u64 = 2 << 20;

/// Counts the bytes that go through a reader or a writer. The bar goes away with it.
pub struct Progress<T> {
    inner: T,
    bar: ProgressBar,
}

impl<T> Progress<T> {
    /// `total` is the number of bytes to come, if that is known.
    pub fn new(inner: T, verb: &'static str, total: Option<u64>) -> Self {
        let template = match total {
            Some(_) => "{prefix} {wide_bar} {bytes} of {total_bytes}, {eta} left",
            None => "{prefix} {bytes}, at {bytes_per_sec}",
        };
        let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden())
            .with_style(ProgressStyle::with_template(template).expect("the templates are valid"))
            .with_prefix(verb)
            .with_finish(ProgressFinish::AndClear);
        Self { inner, bar }
    }

    fn count(&self, bytes: usize) {
        let before = self.bar.position();
        if before < LONG && before + bytes as u64 >= LONG {
            // This one draws nothing unless it is a terminal.
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
            self.bar.tick();
        }
        self.bar.inc(bytes as u64);
    }
}

impl<R: Read> Read for Progress<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).inspect(|&bytes| self.count(bytes))
    }
}

impl<W: Write> Write for Progress<W> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.inner.write(buffer).inspect(|&bytes| self.count(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
