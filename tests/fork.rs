//! What the child of a `fork` can do with its parent's runtime, and with one of its own.
//!
//! Each test runs this binary again, with itself as the only test, so that no other test's threads
//! are there when it forks.
#![cfg(target_os = "linux")]

#[allow(dead_code, reason = "the heap's tests use the rest")]
mod heap {
    pub mod support;
}

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::process::{self, Command, ExitStatus};
use std::{env, thread};

use tallyheap::{Label, RecordError, Recorder, Runtime};
use tallyheap_analysis::{Recording, Report};
use tallyheap_format::control;

use heap::support::*;

const IS_ALONE: &str = "FORK_TEST_IS_ALONE";
const CAUSE: &str = "made before a fork()";

/// Runs `body` in a new process and an empty folder. Returns its standard error, but not in that
/// process itself.
fn alone(body: impl FnOnce()) -> Option<String> {
    if env::var_os(IS_ALONE).is_some() {
        body();
        return None;
    }
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--nocapture", "--exact", thread::current().name().unwrap()]);
    command.current_dir(&folder).env_clear().env(IS_ALONE, "1");
    let output = command.env("TALLYHEAP_SOCKET_DIR", "sockets").output().unwrap();
    let [report, errors] = [output.stdout, output.stderr].map(|s| String::from_utf8(s).unwrap());
    assert!(report.contains("1 passed"), "{report}{errors}");
    Some(errors)
}

struct Child(libc::pid_t);

impl Child {
    /// Returns `None` in the child, which an alarm ends if it hangs.
    fn fork() -> Option<Self> {
        // SAFETY: the C library keeps its allocator usable in the child. The other locks that the
        // child takes are the subject of these tests.
        let pid = unsafe { libc::fork() };
        assert!(pid >= 0, "{}", io::Error::last_os_error());
        if pid == 0 {
            // SAFETY: it only sets a timer.
            unsafe { libc::alarm(PATIENCE.as_secs() as u32) };
        }
        (pid > 0).then_some(Self(pid))
    }

    /// Runs `body` in a child, which then exits in order. In the parent it is not called.
    fn run(body: impl FnOnce()) -> Self {
        Self::fork().unwrap_or_else(|| {
            process::exit(panic::catch_unwind(AssertUnwindSafe(body)).is_err().into())
        })
    }

    fn wait(self) -> ExitStatus {
        let mut status = 0;
        // SAFETY: it writes only `status`.
        assert_eq!(unsafe { libc::waitpid(self.0, &mut status, 0) }, self.0);
        ExitStatus::from_raw(status)
    }

    #[track_caller]
    fn assert_succeeds(self) {
        let status = self.wait();
        assert!(status.success(), "the child ended with {status}");
    }
}

/// Returns once both processors run. The standard library has a lock of its own that a thread holds
/// while it starts, and a child that inherits it locked can start none.
fn started(rt: Runtime) -> Runtime {
    rt.run(|t| par_apart(&rt, t, |t| t.keep(()), |t| t.keep(())));
    rt
}

fn recording_and_listening() -> Runtime {
    let recorder = Recorder::new("heap.tally").trace(true);
    let rt = started(Runtime::builder().procs(2).record(recorder).listen(true).build().unwrap());
    assert_eq!(allocated_by_socket(), 0);
    rt
}

/// What the first socket of this process says.
fn allocated_by_socket() -> u64 {
    let path = Path::new("sockets").join(control::socket_name(process::id(), 0));
    let (mut stream, mut answer) = (UnixStream::connect(path).unwrap(), String::new());
    stream.write_all(b"stat\n").unwrap();
    stream.read_to_string(&mut answer).unwrap();
    let stats: serde_json::Value = serde_json::from_str(&answer["ok\n".len()..]).unwrap();
    stats["total"]["allocated"].as_u64().unwrap()
}

#[track_caller]
fn assert_recorded(path: &str, allocated: u64) {
    let report = Report::new(&Recording::read(File::open(path).unwrap()).unwrap());
    let report: serde_json::Value = serde_json::from_str(&report.to_json()).unwrap();
    assert_eq!(report["complete"], true);
    assert_eq!(report["bytes_allocated"], allocated);
}

#[test]
fn every_use_of_the_parents_runtime_names_the_fork() {
    alone(|| {
        let rt = runtime(2);
        let state = rt.persistent(|t| t.keep(list(t, 10)));
        let child = Child::run(|| {
            assert_panics(CAUSE, || rt.run(|_| ()));
            assert_panics(CAUSE, || rt.try_run(|_| ()));
            assert_panics(CAUSE, || rt.persistent(|t| t.keep(())));
            assert_panics(CAUSE, || state.read(|_, _| ()));
            assert_panics(CAUSE, || state.update(|t, list| t.keep(list)));
            assert_panics(CAUSE, || state.try_update(|t, list| (t.keep(list), ())));
            assert_panics(CAUSE, || rt.snapshot());
            assert_panics(CAUSE, || rt.histograms());
            assert_panics(CAUSE, || rt.histograms_of_proc(0));
            let start = rt.start_recording(Recorder::new("heap.tally"));
            for error in [start.unwrap_err(), rt.stop_recording().unwrap_err()] {
                assert!(matches!(error, RecordError::Forked) && error.to_string().contains(CAUSE));
            }
            assert_eq!(rt.stats().allocated.get(), 10 * LINK);
        });
        child.assert_succeeds();
        assert!(!Path::new("heap.tally").exists());
        state.read(|_, list| assert_list(list, 10));
    });
}

#[test]
fn neither_a_drop_nor_an_exit_in_the_child_touches_what_the_parent_has() {
    let errors = alone(|| {
        let rt = recording_and_listening();
        let state = rt.persistent(|t| t.keep(list(t, 10)));
        // Freeing this much starts the scavenger.
        rt.run(|t| t.alloc_str(&pattern(16 * MIB)).len());
        let mut both = Some((rt, state));
        Child::run(|| drop(both.take())).assert_succeeds();
        Child::run(|| drop(both.take().map(|(rt, state)| (state, rt)))).assert_succeeds();
        Child::run(|| ()).assert_succeeds();

        let (rt, state) = both.unwrap();
        state.update(|t, _| t.keep(list(t, 5)));
        let allocated = 15 * LINK + slice_bytes(16 * MIB);
        assert_eq!(allocated_by_socket(), allocated);
        rt.stop_recording().unwrap();
        assert_recorded("heap.tally", allocated);
    });
    assert_eq!(errors.unwrap_or_default(), "");
}

#[test]
fn a_new_runtime_in_the_child_has_its_own_recording_and_socket() {
    alone(|| {
        let rt = recording_and_listening();
        // The thread that has answered at the socket must have ended; see `started`.
        eventually(|| {
            let name = |task: io::Result<fs::DirEntry>| fs::read(task?.path().join("comm"));
            let mut names = fs::read_dir("/proc/self/task").unwrap().flat_map(name);
            let is_gone = names.all(|name| !name.starts_with(b"tallyheap-cl"));
            is_gone.then_some(()).ok_or_else(|| "the client's thread lives on".to_owned())
        });
        let child = Child::run(|| {
            let own = recording_and_listening();
            own.run(|t| assert_tree(tree(t, 8), 8));
            assert_eq!(allocated_by_socket(), tree_bytes(8));
            Child::run(|| assert_panics(CAUSE, || own.run(|_| ()))).assert_succeeds();
        });
        let path = format!("heap.tally.{}", child.0);
        child.assert_succeeds();
        assert_recorded(&path, tree_bytes(8));
        assert_usable(&rt, 0);
    });
}

#[test]
fn a_child_that_lives_on_does_not_keep_a_finished_recording_locked() {
    alone(|| {
        let (rt, (mut reader, mut writer)) = (runtime(1), io::pipe().unwrap());
        rt.start_recording(Recorder::new("heap.tally")).unwrap();
        let child = Child::run(|| reader.read_exact(&mut [0]).unwrap());
        rt.stop_recording().unwrap();
        let saved = rt.snapshot().save("heap.tally");
        writer.write_all(&[0]).unwrap();
        child.assert_succeeds();
        saved.unwrap();
    });
}

#[test]
fn locks_that_other_threads_hold_at_the_fork_do_not_reach_the_child() {
    alone(|| {
        let (rt, done) = (started(runtime(2)), Flag::default());
        let state = rt.persistent(|t| t.keep(list(t, 10)));
        let chores: [&(dyn Fn() + Sync); 3] = [
            &|| _ = Label::new("the parent's"),
            &|| rt.run(|_| (0..100).for_each(|_| rt.run(|_| ()))),
            &|| state.read(|_, list| assert_list(list, 10)),
        ];
        let have_begun: [Flag; 3] = Default::default();
        let failure = thread::scope(|threads| {
            for (chore, has_begun) in chores.iter().zip(&have_begun) {
                threads.spawn(|| {
                    while !done.is_set() {
                        chore();
                        has_begun.set();
                    }
                });
            }
            while !have_begun.iter().all(Flag::is_set) {
                thread::yield_now();
            }
            let in_child = || {
                assert_panics(CAUSE, || state.read(|_, _| ()));
                assert_eq!(Label::new("the child's").name(), "the child's");
                runtime(1).run(|t| assert_list(list(t, 10), 10));
            };
            let failure = (0..100).map(|_| Child::run(in_child).wait()).find(|end| !end.success());
            done.set();
            failure
        });
        assert_eq!(failure, None);
    });
}

#[test]
fn a_child_that_returns_from_its_task_aborts_with_the_reason() {
    let errors = alone(|| {
        let child = runtime(1).run(|_| Child::fork()).unwrap();
        assert_eq!(child.wait().signal(), Some(libc::SIGABRT));
    });
    errors.inspect(|errors| assert!(errors.contains("a fork() inside a task"), "{errors}"));
}
