//! The thread that writes a recording, so that a slow or full disk never stops the program.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, PoisonError, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tallyheap_format::{Frame, Profile, Start, Totals, Writer};

use crate::{RecordError, Session, lock, warn};

/// How long a processor waits for its profile to reach the file.
const FLUSH_DEADLINE: Duration = Duration::from_millis(500);
/// The least time between two `Totals`, unless a profile comes with them.
const TOTALS_PERIOD: Duration = Duration::from_secs(1);

/// Where the processors leave work for the scribe.
pub(crate) struct Desk {
    path: PathBuf,
    tray: Mutex<Tray>,
    changed: Condvar,
    scribe: Mutex<Option<JoinHandle<io::Result<()>>>>,
}

#[derive(Default)]
struct Tray {
    profile: Profile,
    /// How often the profile has changed, and which of those the file has.
    revision: u64,
    written: u64,
    /// Whether a flush has timed out since the last write.
    stalled: bool,
    closing: bool,
}

impl Desk {
    pub fn new(path: PathBuf) -> Self {
        Self { path, tray: Mutex::default(), changed: Condvar::new(), scribe: Mutex::default() }
    }

    /// Starts the scribe, and waits for the first frame.
    pub fn open(session: &Arc<Session>, file: File, start: Start) -> Result<(), RecordError> {
        let (desk, session) = (&session.desk, session.clone());
        let (opened, has_opened) = mpsc::channel();
        let work = move || {
            tallyheap_chunks::block_write_signals();
            let mut writer = Writer::new(file)?;
            writer.write(&Frame::Start(start))?;
            let _ = opened.send(());
            let result = Scribe { session: &session, writer, last: Totals::default() }.work();
            if let Err(cause) = &result {
                session.peak.give_up();
                session.desk.acknowledge(u64::MAX);
                let path = &session.desk.path;
                warn(format_args!("the recording to {path:?} has stopped: {cause}"));
            }
            result
        };
        let scribe = thread::Builder::new().name("tallyheap-scribe".to_owned()).spawn(work);
        *lock(&desk.scribe) = Some(scribe.map_err(|cause| desk.error(cause))?);
        has_opened.recv().or_else(|_| desk.close())
    }

    fn error(&self, cause: io::Error) -> RecordError {
        RecordError::File { path: self.path.clone(), cause }
    }

    pub fn revise(&self, change: impl FnOnce(&mut Profile)) {
        let mut tray = lock(&self.tray);
        change(&mut tray.profile);
        tray.revision += 1;
        self.changed.notify_all();
    }

    pub fn flush(&self) {
        let tray = lock(&self.tray);
        let revision = tray.revision;
        let waiting = |tray: &mut Tray| tray.written < revision && !tray.stalled;
        let woken = self.changed.wait_timeout_while(tray, FLUSH_DEADLINE, waiting);
        let (mut tray, outcome) = woken.unwrap_or_else(PoisonError::into_inner);
        tray.stalled |= outcome.timed_out();
    }

    fn acknowledge(&self, revision: u64) {
        let mut tray = lock(&self.tray);
        (tray.written, tray.stalled) = (revision, false);
        self.changed.notify_all();
    }

    pub fn close(&self) -> Result<(), RecordError> {
        lock(&self.tray).closing = true;
        self.changed.notify_all();
        let Some(scribe) = lock(&self.scribe).take() else { return Ok(()) };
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
    fn work(mut self) -> io::Result<()> {
        let desk = &self.session.desk;
        let mut totals_due = Instant::now();
        loop {
            let idle = |tray: &mut Tray| tray.written == tray.revision && !tray.closing;
            let nap = totals_due.saturating_duration_since(Instant::now());
            let woken = desk.changed.wait_timeout_while(lock(&desk.tray), nap, idle);
            let tray = woken.unwrap_or_else(PoisonError::into_inner).0;
            let (revision, closing) = (tray.revision, tray.closing);
            let profile = (tray.written < revision).then(|| tray.profile.clone());
            drop(tray);

            if profile.is_some() || closing || Instant::now() >= totals_due {
                self.write_totals(closing)?;
                // Each replaces the last, so their number grows only with the logarithm of the time.
                totals_due = Instant::now() + TOTALS_PERIOD.max(self.session.began.elapsed() / 20);
            }
            if let Some(profile) = profile {
                self.write(&Frame::Profile(profile))?;
                desk.acknowledge(revision);
            }
            if closing {
                return self.write(&Frame::End);
            }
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

    /// Writes the names first. Their lock is never held during a write.
    fn write(&mut self, frame: &Frame) -> io::Result<()> {
        loop {
            let missing = self.writer.missing(&lock(&self.session.subject.sites).names);
            let Some(names) = missing else { return self.writer.write(frame) };
            self.writer.write(&names)?;
        }
    }
}
