//! Sharing, stealing, joining and sleeping. Loom fails a model in which every thread is blocked,
//! so one that ends has lost no wake-up.

use std::sync::Arc;

use loom::cell::UnsafeCell;
use loom::thread::{self, JoinHandle};
use tallyheap_sched::pool::{Handoff, Pool, Worker};

use crate::explore;

type Job = Box<dyn FnOnce()>;

fn serve(worker: Worker<Job>) -> JoinHandle<()> {
    thread::spawn(move || {
        while let Some(found) = worker.next(|| None) {
            (found.job)();
        }
    })
}

fn share(worker: &Worker<Job>, job: impl FnOnce() + 'static) {
    let mut job = Some(Box::new(job) as Job);
    worker.share_oldest(|| job.take());
}

/// The thief may finish at any moment, also just as its owner comes back or goes to sleep. The
/// cell stands for the branch's chunks: loom reports an access that the join does not order.
#[test]
fn a_branch_runs_once_and_its_chunks_reach_the_owner() {
    explore(3, || {
        let (pool, mut workers) = Pool::<Job>::new(2);
        let (thief, owner) = (serve(workers.remove(1)), workers.remove(0));
        let (chunk, done) = (Arc::new(UnsafeCell::new(0)), owner.handoff());
        // SAFETY: loom checks every access.
        let bump =
            |chunk: &UnsafeCell<u32>| chunk.with_mut(|value| unsafe { value.replace(*value + 1) });
        bump(&chunk);
        share(&owner, {
            let (chunk, done) = (chunk.clone(), done.clone());
            move || done.finish(bump(&chunk))
        });
        match owner.take_back() {
            Some(branch) => branch(),
            None => assert!(owner.next_until(&done, || None).is_none()),
        }
        assert_eq!(bump(&chunk), 2);
        assert_eq!(done.wait(), 1);
        pool.stop();
        thief.join().unwrap();
    });
}

#[test]
fn a_job_from_outside_wakes_a_sleeper() {
    explore(3, || {
        let (pool, mut workers) = Pool::<Job>::new(1);
        let worker = serve(workers.remove(0));
        for round in 0..2 {
            let done = Handoff::new();
            let finish = done.clone();
            pool.submit(Box::new(move || finish.finish(round)));
            assert_eq!(done.wait(), round);
        }
        pool.stop();
        worker.join().unwrap();
    });
}

/// The first job blocks until the second has run, so the worker that takes it must leave another
/// awake, although the submitter saw it searching and woke nobody.
#[test]
fn a_searcher_that_takes_a_job_wakes_a_sleeper_for_the_next() {
    explore(2, || {
        let (pool, workers) = Pool::<Job>::new(2);
        let threads: Vec<_> = workers.into_iter().map(serve).collect();
        let (second_ran, first_ran) = (Handoff::new(), Handoff::new());
        let (wait, finish) = (second_ran.clone(), first_ran.clone());
        pool.submit(Box::new(move || finish.finish(wait.wait())));
        pool.submit(Box::new(move || second_ran.finish(7)));
        assert_eq!(first_ran.wait(), 7);
        pool.stop();
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    });
}

/// Sharing lowers the owner's signal. Whether or not the thief gets the job, it must raise the
/// signal again before it sleeps for good, or the owner would never share again.
#[test]
fn a_lowered_signal_is_raised_again() {
    explore(3, || {
        let (pool, mut workers) = Pool::<Job>::new(2);
        let (thief, owner) = (workers.remove(1), workers.remove(0));
        let signal = owner.signal().clone();
        let (shared, raised) = (Arc::new(loom::sync::Mutex::new(false)), Handoff::new());
        let thief = thread::spawn({
            let (shared, raised) = (shared.clone(), raised.clone());
            move || {
                let before_sleep = || {
                    if *shared.lock().unwrap() && signal.at_fork() {
                        raised.finish(());
                    }
                    None
                };
                while thief.next(before_sleep).is_some() {}
            }
        });
        {
            let mut shared = shared.lock().unwrap();
            share(&owner, || ());
            owner.take_back();
            *shared = true;
        }
        raised.wait();
        pool.stop();
        thief.join().unwrap();
    });
}
