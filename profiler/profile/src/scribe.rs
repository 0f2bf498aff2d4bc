//! The thread that writes a recording, so that a slow or full disk never stops the program.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, JoinHandle, Thread};
use std::time::Duration;

use tallyheap_format::{Frame, Profile, Start, Totals, Writer};

use crate::chronicle::Chronicle;
use crate::{RecordError, Session, WhenSlow, lock, trace, warn};

/// How long a processor waits for its profile to reach the file.
const FLUSH_DEADLINE: Duration = Duration::from_millis(500);
/// How long the start and the end of a recording wait for a file that takes nothing.
const FRAME_DEADLINE: Duration = Duration::from_secs(5);
/// The least time between two `Totals`, unless a profile comes with them.
const TOTALS_PERIOD: Duration = Duration::from_secs(1);

/// Where the processors leave work for the scribe.
pub(crate) struct Desk {
    path: PathBuf,
    tray: Mutex<Tray>,
    /// The scribe has written something.
    written: Condvar,
    thread: OnceLock<Thread>,
    scribe: Mutex<Option<JoinHandle<io::Result<()>>>>,
    /// Whether a processor with a full ring goes on: by choice, or once the file has been given up.
    may_drop: Arc<AtomicBool>,
}

#[derive(Default)]
struct Tray {
    profile: Profile,
    /// How often the profile has changed, and which of those the file has.
    revision: u64,
    written: u64,
    /// Whether a flush has timed out since the last write.
    stalled: bool,
    /// The frames in the file, and whether the scribe has ended.
    frames: u64,
    ended: bool,
    closing: bool,
}

impl Desk {
    pub fn new(path: PathBuf, when_slow: WhenSlow) -> Self {
        Self {
            path,
            tray: Mutex::default(),
            written: Condvar::new(),
            thread: OnceLock::new(),
            scribe: Mutex::default(),
            may_drop: Arc::new((when_slow == WhenSlow::Drop).into()),
        }
    }

    /// Starts the scribe. It does not wait for the file, so it can be called during a freeze.
    pub fn open(session: &Arc<Session>, file: File, start: Start) -> Result<(), RecordError> {
        let (caller, desk, session) = (session, &session.desk, session.clone());
        let (outlets, intake) = start.trace.then(|| trace::rings(start.procs as usize)).unzip();
        let chronicle = intake.map(|intake| Chronicle::new(intake, start.procs));
        let work = move || {
            tallyheap_chunks::block_write_signals();
            let result = Writer::new(file).and_then(|writer| {
                let mut scribe = Scribe { session: &session, writer, last: Totals::default() };
                scribe.writer.write(&Frame::Start(start))?;
                session.desk.announce(|tray| tray.frames += 1);
                scribe.work(chronicle).inspect_err(|cause| {
                    let path = &session.desk.path;
                    warn(format_args!("the recording to {path:?} has stopped: {cause}"));
                })
            });
            session.peak.give_up();
            session.desk.announce(|tray| (tray.written, tray.ended) = (u64::MAX, true));
            result
        };
        let scribe = thread::Builder::new().name("tallyheap-scribe".to_owned()).spawn(work);
        let scribe = scribe.map_err(|cause| desk.error(cause))?;
        if let Some(outlets) = outlets {
            *lock(&caller.tracers) = outlets.tracers(scribe.thread(), caller.began, &desk.may_drop);
        }
        desk.thread.get_or_init(|| scribe.thread().clone());
        *lock(&desk.scribe) = Some(scribe);
        Ok(())
    }

    /// Waits for the first frame, and closes the recording if that cannot be written.
    pub fn await_start(&self) -> Result<(), RecordError> {
        let tray = self.await_frame(lock(&self.tray), 0)?;
        if tray.frames > 0 {
            return Ok(());
        }
        drop(tray);
        self.close()
    }

    /// Waits until the file has more than `frames`, or the scribe has ended.
    fn await_frame<'a>(
        &self,
        tray: MutexGuard<'a, Tray>,
        frames: u64,
    ) -> Result<MutexGuard<'a, Tray>, RecordError> {
        let is_stuck = |tray: &mut Tray| tray.frames == frames && !tray.ended;
        let woken = self.written.wait_timeout_while(tray, FRAME_DEADLINE, is_stuck);
        let (mut tray, outcome) = woken.unwrap_or_else(PoisonError::into_inner);
        if outcome.timed_out() {
            tray.closing = true;
            self.may_drop.store(true, Relaxed);
            return Err(
                self.error(io::Error::new(io::ErrorKind::TimedOut, "it takes no more bytes"))
            );
        }
        Ok(tray)
    }

    fn error(&self, cause: io::Error) -> RecordError {
        RecordError::File { path: self.path.clone(), cause }
    }

    fn wake(&self) {
        self.thread.get().inspect(|scribe| scribe.unpark());
    }

    pub fn revise(&self, change: impl FnOnce(&mut Profile)) {
        let mut tray = lock(&self.tray);
        change(&mut tray.profile);
        tray.revision += 1;
        self.wake();
    }

    pub fn flush(&self) {
        let tray = lock(&self.tray);
        let revision = tray.revision;
        let waiting = |tray: &mut Tray| tray.written < revision && !tray.stalled;
        let woken = self.written.wait_timeout_while(tray, FLUSH_DEADLINE, waiting);
        let (mut tray, outcome) = woken.unwrap_or_else(PoisonError::into_inner);
        tray.stalled |= outcome.timed_out();
    }

    fn announce(&self, change: impl FnOnce(&mut Tray)) {
        change(&mut lock(&self.tray));
        self.written.notify_all();
    }

    pub fn close(&self) -> Result<(), RecordError> {
        lock(&self.tray).closing = true;
        self.wake();
        let Some(scribe) = lock(&self.scribe).take() else { return Ok(()) };
        let mut tray = lock(&self.tray);
        while !tray.ended {
            let frames = tray.frames;
            tray = self.await_frame(tray, frames).inspect_err(|error| warn(error))?;
        }
        drop(tray);
        let result = scribe.join().unwrap_or_else(|_| Err(io::Error::other("its writer panicked")));
        result.map_err(|cause| self.error(cause))
    }
}

struct Scribe<'a> {
    session: &'a Session,
    writer: Writer<File>,
    last: Totals,
}

impl Scribe<'_> {
    fn work(mut self, mut chronicle: Option<Chronicle>) -> io::Result<()> {
        let session @ Session { desk, began, .. } = self.session;
        let mut totals_due = Duration::ZERO;
        loop {
            let tray = lock(&desk.tray);
            let (revision, closing) = (tray.revision, tray.closing);
            let profile = (tray.written < revision).then(|| tray.profile.clone());
            drop(tray);

            let flush = profile.is_some() || closing;
            let events_due = match &mut chronicle {
                Some(chronicle) => chronicle.advance(session, flush, |frame| self.write(frame))?,
                None => Duration::MAX,
            };
            if flush || began.elapsed() >= totals_due {
                self.write_totals(closing)?;
                // Each replaces the last, so their number grows only with the logarithm of the time.
                totals_due = began.elapsed() + TOTALS_PERIOD.max(began.elapsed() / 20);
            }
            if let Some(profile) = profile {
                self.write(&Frame::Profile(profile))?;
                desk.announce(|tray| (tray.written, tray.stalled) = (revision, false));
            }
            if closing {
                return self.write(&Frame::End);
            }
            thread::park_timeout(totals_due.min(events_due).saturating_sub(began.elapsed()));
        }
    }

    fn write_totals(&mut self, always: bool) -> io::Result<()> {
        let totals = self.session.totals();
        self.last.micros = totals.micros;
        if always || totals != self.last {
            self.write(&Frame::Totals(totals.clone()))?;
        }
        self.last = totals;
        Ok(())
    }

    fn write(&mut self, frame: &Frame) -> io::Result<()> {
        self.session.subject.write_names(&mut self.writer)?;
        self.writer.write(frame)?;
        self.session.desk.announce(|tray| tray.frames += 1);
        Ok(())
    }
}
