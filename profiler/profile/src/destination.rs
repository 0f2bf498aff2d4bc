//! Choosing a file that nobody else writes, and that holds nothing of value.

use std::fs::{self, File, TryLockError};
use std::io::{self, Seek};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{env, process, thread};

use tallyheap_format::{Error, Reader};

/// `tallyheap record` gives all the processes that it starts one session.
pub(crate) static SESSION: LazyLock<u64> = LazyLock::new(|| {
    let given = env::var("TALLYHEAP_SESSION").ok().and_then(|text| text.parse().ok());
    given.unwrap_or_else(|| fastrand::Rng::new().u64(..) ^ u64::from(process::id()))
});

/// Opens and locks `wanted`, or else the first free one of `wanted.PID`, `wanted.PID.2` and so on.
pub(crate) fn claim(wanted: &Path) -> io::Result<(PathBuf, File)> {
    let pid = process::id();
    for attempt in 0u64.. {
        let mut path = wanted.as_os_str().to_owned();
        match attempt {
            0 => {}
            1 => path.push(format!(".{pid}")),
            _ => path.push(format!(".{pid}.{attempt}")),
        }
        if let Some(file) = try_claim(path.as_ref(), Some(*SESSION))? {
            return Ok((path.into(), file));
        }
    }
    unreachable!("there are not that many files")
}

/// Opens, locks and empties `path`, unless it is locked or is a recording of the `spared` session.
pub(crate) fn try_claim(path: &Path, spared: Option<u64>) -> io::Result<Option<File>> {
    let kind = fs::metadata(path).map(|metadata| metadata.file_type()).ok();
    let is_file = kind.is_none_or(|kind| kind.is_file());
    let mut file = match kind {
        Some(kind) if kind.is_fifo() => open_pipe(path)?,
        _ => File::options().read(is_file).write(true).create(true).truncate(false).open(path)?,
    };
    if kind.is_some_and(|kind| kind.is_char_device()) {
        return Ok(Some(file));
    }
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => return Ok(None),
        Err(TryLockError::Error(cause)) if is_file => return Err(cause),
        _ => {}
    }
    if is_file {
        match Reader::new(&file) {
            Ok(old) if Some(old.start().session) == spared => return Ok(None),
            Err(Error::Foreign) => {
                let problem = "the file exists and is no recording, so it is left as it is";
                return Err(io::Error::new(io::ErrorKind::AlreadyExists, problem));
            }
            Err(Error::Io(cause)) => return Err(cause),
            _ => {}
        }
        file.set_len(0)?;
        file.rewind()?;
    }
    Ok(Some(file))
}

fn open_pipe(path: &Path) -> io::Result<File> {
    const WAIT_FOR_READER: Duration = Duration::from_secs(2);
    let began = Instant::now();
    while began.elapsed() < WAIT_FOR_READER {
        if let Some(pipe) = tallyheap_chunks::open_pipe(path)? {
            return Ok(pipe);
        }
        thread::sleep(Duration::from_millis(10));
    }
    Err(io::Error::new(io::ErrorKind::BrokenPipe, "nothing is reading the pipe"))
}
