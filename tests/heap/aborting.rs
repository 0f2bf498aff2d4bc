//! Testing that a program aborts.

use std::process::Command;
use std::{env, thread};

/// Runs `program` in a copy of this process, which must abort with `message`.
#[track_caller]
pub fn assert_aborts(message: &str, variants: usize, program: impl Fn(usize)) {
    if let Ok(variant) = env::var("ABORTING_VARIANT") {
        return program(variant.parse().unwrap());
    }
    for variant in 0..variants {
        let mut copy = Command::new(env::current_exe().unwrap());
        copy.args(["--exact", thread::current().name().unwrap(), "--nocapture"]);
        let output = copy
            .env("ABORTING_VARIANT", variant.to_string())
            .env("RUST_BACKTRACE", "0")
            .output()
            .unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code().is_none() && said.contains(message),
            "variant {variant}: {said}"
        );
    }
}
