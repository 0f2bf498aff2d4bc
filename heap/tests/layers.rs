//! The rules that keep the layers of this crate apart, checked on its source.

use std::fs;
use std::path::{Path, PathBuf};

/// Each module may use those in its own row and in the rows before it.
const LAYERS: [&[&str]; 10] = [
    &["abort"],
    &["object"],
    &["space"],
    &["tables"],
    &["collector"],
    &["scope"],
    &["barrier"],
    &["profiling"],
    &["task", "types"],
    &["runtime"],
];

/// What the crate's root exports from the object layer. The macros for `Trace` name them there.
const FROM_OBJECT: [&str; 4] = ["Kind", "Relocator", "Trace", "Visitor"];

fn layer_of(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

/// One file of a layer.
struct Source {
    /// From `src`.
    path: PathBuf,
    module: String,
    text: String,
}

impl Source {
    /// The lines that are not comments.
    fn code(&self) -> impl Iterator<Item = &str> {
        self.text.lines().filter(|line| !line.trim_start().starts_with("//"))
    }

    /// The paths that lead out of this file's layer and not down to a named one.
    fn upward_paths(&self) -> Vec<&str> {
        let own = layer_of(&self.module).unwrap_or_else(|| panic!("{} has no layer", self.module));
        let is_down = |rest: &str| {
            let name = rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
            FROM_OBJECT.contains(&name) && own > 0 || layer_of(name).is_some_and(|used| used <= own)
        };
        let depth = self.path.iter().count() - usize::from(self.path.ends_with("mod.rs"));
        let to_root = "super::".repeat(depth);
        let is_upward =
            |line: &&str| line.contains(&to_root) || !line.split("crate::").skip(1).all(is_down);
        self.code().filter(is_upward).collect()
    }
}

/// Every file but the crate's root and the unit tests, which drive the whole heap.
fn sources() -> Vec<Source> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut pending, mut sources) = (vec![root.clone()], Vec::new());
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if !path.ends_with("lib.rs") && !path.ends_with("tests.rs") {
            let text = fs::read_to_string(&path).unwrap();
            let text = text.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned();
            let path = path.strip_prefix(&root).unwrap().to_owned();
            let module = path.iter().next().unwrap().to_str().unwrap().replace(".rs", "");
            sources.push(Source { path, module, text });
        }
    }
    assert!(sources.len() > LAYERS.len());
    sources
}

#[test]
fn no_import_runs_upward() {
    for source in sources() {
        assert_eq!(source.upward_paths(), [""; 0], "in {}", source.path.display());
    }
}

#[test]
fn the_rule_sees_each_way_of_reaching_up() {
    for (text, is_upward) in [
        ("use crate::object::Object;", false),
        ("use super::Space;", false),
        ("/// See [`crate::Task`].", false),
        ("use crate::scope::Processor;", true),
        ("use crate::{object, scope};", true),
        ("let task: crate::Task;", true),
        ("use super::super::scope;", true),
    ] {
        let (path, module) = ("space/chunk.rs".into(), "space".into());
        let source = Source { path, module, text: text.into() };
        assert_eq!(!source.upward_paths().is_empty(), is_upward, "{text}");
    }
}

#[test]
fn only_the_space_has_a_cursor() {
    let mut users: Vec<_> = (sources().into_iter())
        .filter(|source| source.code().any(|line| line.contains("FrontierCursor")))
        .map(|source| source.module)
        .collect();
    users.dedup();
    assert_eq!(users, ["space"]);
}

/// Below the profiling layer, the profiler's crate supplies only the plain values that a descriptor
/// and a sample carry.
#[test]
fn the_core_reaches_the_profiler_only_through_the_observer() {
    let is_core = |source: &Source| layer_of(&source.module) < layer_of("profiling");
    let core: Vec<_> = sources().into_iter().filter(is_core).collect();
    let lines = core.iter().flat_map(Source::code);
    let mut uses: Vec<_> = lines.filter(|line| line.contains("tallyheap_profile")).collect();
    uses.sort_unstable();
    assert_eq!(uses, ["use tallyheap_profile::Stamp;", "use tallyheap_profile::{Label, SiteId};"]);
}

/// Clippy asks this only of public functions. A trait states it for its implementations.
#[test]
fn every_unsafe_function_states_its_contract() {
    for source in sources() {
        let lines: Vec<_> = source.text.lines().map(str::trim_start).collect();
        let mut is_in_trait_impl = false;
        for (index, line) in lines.iter().enumerate() {
            if line.starts_with("impl") || line.starts_with("unsafe impl") {
                is_in_trait_impl = line.contains(" for ");
            }
            let above = lines[..index].iter().rev().take_while(|l| l.starts_with(['/', '#']));
            let is_stated = above.into_iter().any(|line| line.contains("# Safety"));
            assert!(
                !line.contains("unsafe fn ") || is_in_trait_impl || is_stated,
                "{}: {line}",
                source.path.display()
            );
        }
    }
}
