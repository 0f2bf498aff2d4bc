//! A runtime with nothing to do costs no memory and no processor time.

use crate::support::*;

#[test]
fn idle_memory_goes_back_and_can_be_used_again() {
    let rt = runtime(2);
    let large = pattern(8 * MIB);
    let each = 500_000 * LINK + slice_bytes(large.len());
    for round in 1..=2 {
        rt.run(|t| {
            let (small, kept) =
                par_apart(&rt, t, |t| t.keep(list(t, 500_000)), |t| t.keep(t.alloc_str(&large)));
            assert!(rt.stats().mapped.get() >= each);
            assert_list(small, 500_000);
            assert!(kept == large.as_str());
        });
        // Less than a block stays for the next run, and so do the tables.
        eventually(|| match rt.stats() {
            stats if stats.mapped.get() < 3 * MIB as u64 => Ok(()),
            stats => Err(format!("idle memory is still mapped:\n{stats}")),
        });
        assert_books(&rt, round * each);
    }
}

#[cfg(target_os = "linux")]
mod threads {
    use std::path::{Path, PathBuf};
    use std::time::Duration;
    use std::{fs, thread};

    use tallyheap::Runtime;

    use crate::support::*;

    /// The `/proc` folders of the two workers of `rt`.
    fn workers(rt: &Runtime) -> [PathBuf; 2] {
        let own = || fs::read_link("/proc/thread-self").unwrap().to_str().unwrap().to_owned();
        let (a, b) = rt.run(|t| par_apart(rt, t, |t| t.keep(own()), |t| t.keep(own())));
        [a, b].map(|folder| Path::new("/proc").join(folder))
    }

    /// A thread's state, and how often it has left a processor.
    fn activity(worker: &Path) -> String {
        let status = fs::read_to_string(worker.join("status")).unwrap();
        status.lines().filter(|line| line.contains("State") || line.contains("ctxt")).collect()
    }

    #[test]
    fn idle_workers_sleep_and_wake_for_the_next_run() {
        let rt = runtime(2);
        let workers = workers(&rt);
        rt.run(|t| assert_tree(tree(t, 15), 15));
        for worker in &workers {
            // One that spins is never asleep, and one that naps keeps being switched out.
            eventually(|| {
                let before = activity(worker);
                thread::sleep(Duration::from_millis(200));
                let asleep = before.contains("sleeping") && before == activity(worker);
                asleep.then_some(()).ok_or(format!("the worker is still active: {before}"))
            });
        }
        assert_usable(&rt, tree_bytes(15));
    }

    #[test]
    fn dropping_a_runtime_ends_its_threads() {
        let rt = runtime(2);
        let workers = workers(&rt);
        assert!(workers.iter().all(|worker| worker.exists()));
        drop(rt);
        for worker in workers {
            eventually(|| (!worker.exists()).then_some(()).ok_or(format!("{worker:?} lives on")));
        }
    }
}
