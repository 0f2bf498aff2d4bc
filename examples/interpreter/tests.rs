//! Checks programs against plain Rust that computes the same answers.

use tallyheap_workloads::lang::samples;

use super::*;

fn runtime(procs: usize, stress: bool) -> Runtime {
    Runtime::builder().procs(procs).stress(stress).stack_size(16 << 20).build().unwrap()
}

/// What the program prints, then its error.
fn output(rt: &Runtime, source: &str) -> String {
    let mut out = Vec::new();
    if let Err(error) = lang::run_source(rt, source, &mut out) {
        write!(out, "{error}").unwrap();
    }
    String::from_utf8(out).unwrap().trim_end().to_owned()
}

fn transcript(rt: &Runtime, input: &[u8]) -> String {
    let mut out = Vec::new();
    lang::repl(rt, input, &mut out, false).unwrap();
    String::from_utf8(out).unwrap()
}

/// Runs a sample as it is, then under stress with its `size` replaced by `small`.
fn check_sample(source: &str, size: &str, small: i64, expected: impl Fn(i64) -> String) {
    let full = expected(size.replace('_', "").parse().unwrap());
    let shrunk = source.replace(size, &small.to_string()).replace("60_000", "50");
    for procs in [1, 4] {
        assert_eq!(output(&runtime(procs, false), source), full);
        assert_eq!(output(&runtime(procs, true), &shrunk), expected(small));
    }
}

#[test]
fn fib_sample() {
    check_sample(samples::FIB, "28", 12, |n| {
        (0..n).fold((0, 1), |(a, b), _| (b, a + b)).0.to_string()
    });
}

#[test]
fn merge_sort_sample() {
    check_sample(samples::MERGE_SORT, "30_000", 100, |n| {
        let random = std::iter::successors(Some(42i64), |seed| Some(seed * 48271 % 2147483647));
        let mut numbers: Vec<_> = random.take(n as usize).collect();
        numbers.sort();
        numbers.iter().fold(0, |sum, x| (sum * 31 + x) % 1_000_000_007).to_string()
    });
}

#[test]
fn counters_sample() {
    check_sample(samples::COUNTERS, "400_000", 300, |n| {
        let (sum, squares) = (1..=n).fold((0, 0), |(a, b), i| (a + i, b + i * i));
        format!("({n}, {sum})\n({n}, {squares})")
    });
}

#[test]
fn strings_sample() {
    check_sample(samples::STRINGS, "50_000", 100, |n| {
        let total: usize = (1..=n).filter(|i| i % 7 != 0).map(|i| format!("{i:#b}").len()).sum();
        format!("{:#b}\ncharacters: {total}\ncaught: division by zero", 100)
    });
}

#[test]
fn live_tree_sample() {
    check_sample(samples::LIVE_TREE, "200_000", 64, |leaves| {
        let lookups = if leaves == 64 { 50 } else { 60_000 };
        (1..=lookups).map(|n| (n * 7919 % leaves).pow(2)).sum::<i64>().to_string()
    });
}

#[test]
fn snippets_agree_with_rust() {
    macro_rules! table {
        ($($source:literal => $rust:expr,)*) => { [$(($source, format!("{:?}", $rust))),*] };
    }
    let table = table! {
        "(10 - 2 - 3 * 4, -7 / 2, -7 % 2)" => (10 - 2 - 3 * 4, -7 / 2, -7 % 2),
        "(true || 1 / 0 = 0, false && raise 1, not (1 >= 2))" => (true, false, true),
        r#"("a" < "b", [(1, "x")] = [(1, "x")], [1] <> [1, 2])"# => (true, true, true),
        r#"["é\n" ^ string 12, string (size "é" + int "-5")]"# => ["é\n12", "-4"],
        "let x = 1 in let f y = x + y in let x = 10 in (* a (* b *) *) f x" => 1 + 10,
        "let f a b c = (c, b, a) in f 1 [2] ()" => ((), [2], 1),
        "let x :: rest = 1 :: 2 :: [3] in (rest, x)" => ([2, 3], 1),
        "let rec f = fn n => if n = 0 then 1 else n * f (n - 1) in f 20" => (1..=20).product::<i64>(),
        "let r = ref 1 in r := !r + 1; (!r, r = r, r = ref 2)" => (2, true, false),
        "try (try raise [1] handle [] => 0) handle [n] => n + 1" => 2,
        "try par (raise [1], raise [2]) handle e => e" => [1],
        "let r = ref [] in try par (raise 0, r := [1]) handle _ => !r" => [1],
        "let r = ref [0] in
         let rec put n = if n = 0 then () else (r := [n, n]; put (n - 1)) in
         let rec get n = n = 0 || (case !r of [a, b] => a = b | l => l = [0]) && get (n - 1) in
         (par (put 2000, get 2000), !r)" => (((), true), [1, 1]),
    };
    for (procs, stress) in [(1, false), (4, false), (1, true), (4, true)] {
        let rt = runtime(procs, stress);
        for (source, expected) in &table {
            assert_eq!(output(&rt, &format!("print ({source})")), *expected, "{source}");
        }
    }
}

#[test]
fn errors_say_where_and_why() {
    let rt = runtime(2, true);
    for (source, expected) in [
        ("\u{feff}let f x =\r\n  1 / x;;\r\nf 0", "2:5: error in f: division by zero"),
        ("9223372036854775807 + 1", "1:21: error: integer overflow"),
        ("(-9223372036854775807 - 1) / -1", "1:28: error: integer overflow"),
        ("print 1; 2 3", "1\n1:10: error: expected a function, found an integer"),
        ("raise (1, \"a\")", "1:1: error: (1, \"a\")"),
        ("case 1 of [] => 0", "1:1: error: no pattern matches the value, which is an integer"),
        ("print 1;; x", "1:11: syntax error: `x` is not defined"),
        ("(1\n", "1:3: syntax error: expected `)`, found the end of the input"),
        ("1 (* a", "1:3: syntax error: this comment is never closed"),
        ("\"a", "1:1: syntax error: this string is not closed on its line"),
        ("1 @", "1:3: syntax error: unexpected character '@'"),
        ("12x", "1:1: syntax error: `12x` is not a 64-bit integer"),
    ] {
        assert_eq!(output(&rt, source), expected);
    }
    let error = run(&Args::parse_from(["interpreter", "missing.ml"]), &mut Vec::new()).unwrap_err();
    assert!(error.to_string().starts_with("cannot read missing.ml: "), "{error}");
}

#[test]
fn depth_and_length_overflow_no_stack() {
    let rt = runtime(4, false);
    for open in ["(", "[", "- ", "!", "1 :: ", "fn x => ", "let x = 1 in ", "if ", "par ("] {
        assert!(output(&rt, &open.repeat(10_000)).ends_with("nested more than 200 deep"), "{open}");
    }
    for (source, ending) in [
        (format!("let {}", "(".repeat(10_000)), "nested more than 200 deep"),
        (format!("fn {}", "x ".repeat(10_000)), "nested more than 200 deep"),
        (format!("print (0{})", " + 1".repeat(100_000)), "100000"),
        (format!("{}print [{}2]", "(); ".repeat(50_000), "1, ".repeat(50_000)), "1, 2]"),
        ("let rec f n = 1 + f n;; f 0".into(), "recursion is more than 1000000 deep"),
        ("let rec f n = par (1, f n);; f 0".into(), "`par` is nested more than 1000 deep"),
        ("let rec f s = f (s ^ s);; f \"a\"".into(), "longer than 64 MiB"),
        (
            "let rec f n = if n = 0 then [] else [f (n - 1)];;
             print (f 100000 = f 100000, size (string (f 100000)))"
                .into(),
            "(true, 200002)",
        ),
    ] {
        let found = output(&rt, &source);
        assert!(found.ends_with(ending), "{found}");
    }
}

#[test]
fn the_repl_keeps_its_state_through_errors() {
    let input = b"let (n, r) = (1, ref [])\nlet add x =\n  x + n\nlet n = r := [add]; 1 / 0\n\
        n )\n\xff\nlet n = 5\nlet add = 0\ncase !r of [f] => (f, f n)\n(1 +";
    let expected = "n = 1\nr = <ref>\nadd = <fn add>\n4:23: error: division by zero\n\
        5:3: syntax error: expected `;;` or `let`, found `)`\n\
        6:1: syntax error: this line is not UTF-8\nn = 5\nadd = 0\n(<fn add>, 6)\n\
        10:5: syntax error: expected an expression, found the end of the input\n";
    for (procs, stress) in [(1, false), (1, true), (4, true)] {
        assert_eq!(transcript(&runtime(procs, stress), input), expected);
    }
}

#[test]
fn the_repl_frees_dead_code() {
    /// Notes the most code that is held whenever the REPL answers.
    struct Watch<'a>(&'a Runtime, u64);
    impl Write for Watch<'_> {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.1 = self.1.max(self.0.stats().outside.get());
            Ok(bytes.len())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let rt = runtime(1, false);
    let input = format!("let f x = x{}\n", " + 1".repeat(200)).repeat(2000);
    let mut watch = Watch(&rt, 0);
    lang::repl(&rt, input.as_bytes(), &mut watch, false).unwrap();
    assert!((1..16 << 20).contains(&watch.1), "{}", watch.1);
    assert_eq!(rt.stats().outside.get(), 0);
}

/// Each step makes a tuple, a list and a closure, and writes to a ref from outside the loop.
fn check_flat_loop(steps: u64, context: &str, expected: &str) {
    let source = format!(
        "let last = ref []
         let rec loop (n, f) = if n = {steps} then f () else (last := [n]; loop (n + 1, fn _ => n))
         let go () = loop (0, not);; {context}"
    );
    let (rt, start) = (runtime(2, false), std::time::Instant::now());
    assert_eq!(output(&rt, &source), expected);
    let stats = rt.stats();
    println!("{steps} steps in {:.1?}\n{stats}", start.elapsed());
    assert!(rt.bytes_allocated().get() > 100 * steps && stats.peak_mapped.get() <= 16 << 20);
}

#[test]
fn a_tail_recursive_loop_runs_in_flat_memory() {
    check_flat_loop(1_000_000, "print (go ())", "999999");
    check_flat_loop(1_000_000, "print (1 + (try go () handle _ => 0))", "1000000");
    check_flat_loop(1_000_000, "print (par (go (), go ()))", "(999999, 999999)");
}

#[test]
#[ignore = "slow outside release mode"]
fn a_hundred_million_steps_run_in_flat_memory() {
    check_flat_loop(100_000_000, "print (par (1 + go (), 0))", "(100000000, 0)");
}
