//! The fast paths beside their peers. Words after `cargo bench --bench speed --` select lines.

mod allocation;
mod binary_trees;
mod forks;
mod mutation;
mod profiling;
mod snapshots;

fn main() {
    allocation::run();
    forks::run();
    mutation::run();

    profiling::run();
    snapshots::run();
}

fn rayon_pool(threads: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("threads can be started")
}
