//! A runtime's settings.

use std::{error, fmt, io, thread};

use tallyheap_chunks::CHUNK_SIZES;

use crate::Runtime;

const MAX_PROCS: usize = 4096;
const MIN_STACK_SIZE: usize = 64 << 10;

/// What each processor needs to know.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub chunk_size: usize,
    pub size_histogram: bool,
    pub stress: bool,
}

/// The settings for a new [`Runtime`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    procs: Option<usize>,
    stack_size: usize,
    settings: Settings,
}

impl Builder {
    pub(crate) fn new() -> Self {
        let settings = Settings { chunk_size: 64 << 10, size_histogram: false, stress: false };
        Self { procs: None, stack_size: 64 << 20, settings }
    }

    /// The number of processors, each of which is a thread: 1 to 4096. The default is the
    /// parallelism that the system offers.
    pub fn procs(mut self, procs: usize) -> Self {
        self.procs = Some(procs);
        self
    }

    /// The bytes that a task takes at a time: a power of two from 4 KiB to 1 MiB, by default
    /// 64 KiB. It changes no object's counted size.
    pub fn chunk_size(mut self, bytes: usize) -> Self {
        self.settings.chunk_size = bytes;
        self
    }

    /// The size of each processor's stack, which is the only limit on the depth of scopes and
    /// forks: at least 64 KiB, by default 64 MiB. Only the part that is used takes memory.
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.stack_size = bytes;
        self
    }

    /// Whether to record the size of every object in the [histograms](Runtime::histograms). It is
    /// off by default, because it takes every allocation off the fast path.
    pub fn size_histogram(mut self, on: bool) -> Self {
        self.settings.size_histogram = on;
        self
    }

    /// A setting for tests: collect at every safepoint, overwrite freed memory, and check the books
    /// at every step. It is very slow, and changes no result and no count of allocated bytes.
    pub fn stress(mut self, on: bool) -> Self {
        self.settings.stress = on;
        self
    }

    /// Starts the runtime's threads.
    ///
    /// # Errors
    /// If a setting is out of range, or the system refuses a thread.
    pub fn build(self) -> Result<Runtime, BuildError> {
        let offered =
            || thread::available_parallelism().map_or(1, |procs| procs.get().min(MAX_PROCS));
        let procs = self.procs.unwrap_or_else(offered);
        let chunk_size = self.settings.chunk_size;
        if !(1..=MAX_PROCS).contains(&procs) {
            Err(BuildError::Procs(procs))
        } else if !(chunk_size.is_power_of_two() && CHUNK_SIZES.contains(&chunk_size)) {
            Err(BuildError::ChunkSize(chunk_size))
        } else if self.stack_size < MIN_STACK_SIZE {
            Err(BuildError::StackSize(self.stack_size))
        } else {
            Runtime::start(procs, self.stack_size, &self.settings).map_err(BuildError::Thread)
        }
    }
}

/// Why a [`Runtime`] could not be built.
#[derive(Debug)]
#[non_exhaustive]
pub enum BuildError {
    /// This number of processors is out of range.
    Procs(usize),
    /// This chunk size is out of range, or no power of two.
    ChunkSize(usize),
    /// This stack size is too small.
    StackSize(usize),
    /// The system refused a thread or its stack.
    Thread(io::Error),
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Procs(procs) => {
                write!(f, "the number of processors must be 1 to {MAX_PROCS}, not {procs}")
            }
            Self::ChunkSize(size) => {
                let (least, most) = CHUNK_SIZES.into_inner();
                write!(
                    f,
                    "the chunk size must be a power of two from {least} to {most} bytes, not {size}"
                )
            }
            Self::StackSize(size) => {
                write!(f, "the stack size must be at least {MIN_STACK_SIZE} bytes, not {size}")
            }
            Self::Thread(cause) => write!(f, "cannot start a processor's thread: {cause}"),
        }
    }
}

impl error::Error for BuildError {}
