//! Starting and stopping a recording.

use std::path::PathBuf;

use tallyheap_accounting::sync::lock_std as lock;
use tallyheap_profile::{Cause, RecordError, Recorder};

use super::peak::PATIENCE;
use super::{Observatory, blocking};

impl Observatory {
    pub fn start_recording(&self, recorder: Recorder) -> Result<PathBuf, RecordError> {
        blocking(|| {
            let _switching = lock(&self.switch);
            // Each processor joins when it comes back, and one that is absent at its next safepoint.
            self.profiler.start(recorder, || self.freeze.request(PATIENCE))
        })
    }

    pub fn stop_recording(&self) -> Result<(), RecordError> {
        blocking(|| {
            let _switching = lock(&self.switch);
            let session = self.profiler.stop().ok_or(RecordError::NotRunning)?;
            self.crew.run([|| self.profile(&session, Cause::End)]);
            session.finish()
        })
    }
}
