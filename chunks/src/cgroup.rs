//! The memory limits of the process's control group and of its ancestors.

use std::fs;
use std::path::{Path, PathBuf};

/// The first version shows a number near 2^63 when there is no limit.
const NO_LIMIT: u64 = 1 << 62;

/// The names that one version of the interface uses.
struct Version {
    limits: &'static [&'static str],
    usage: &'static str,
    /// The rows of `memory.stat` for cached files, which the system drops before it runs out.
    caches: [&'static str; 2],
}

const V1: Version = Version {
    limits: &["memory.limit_in_bytes"],
    usage: "memory.usage_in_bytes",
    caches: ["total_active_file", "total_inactive_file"],
};

const V2: Version = Version {
    limits: &["memory.max", "memory.high"],
    usage: "memory.current",
    caches: ["active_file", "inactive_file"],
};

/// A group that has a memory limit.
pub(crate) struct Cgroup {
    folder: PathBuf,
    version: &'static Version,
}

impl Cgroup {
    /// The limited groups that hold this process, in the file system whose top is `root`.
    pub fn all(root: &Path) -> Vec<Self> {
        let read = |name| {
            let bytes = fs::read(root.join("proc/self").join(name)).unwrap_or_default();
            String::from_utf8_lossy(&bytes).into_owned()
        };
        let (memberships, mounts) = (read("cgroup"), read("mountinfo"));
        let mut groups = Vec::new();
        for (top, own, version) in mounts.lines().filter_map(|line| locate(line, &memberships)) {
            let top = root.join(top.trim_start_matches('/'));
            groups.extend(own.ancestors().map(|path| Self { folder: top.join(path), version }));
        }
        groups.retain(|group| group.limit().is_some());
        groups
    }

    fn number(&self, file: &str) -> Option<u64> {
        fs::read_to_string(self.folder.join(file)).ok()?.trim().parse().ok()
    }

    fn limit(&self) -> Option<u64> {
        let limits = self.version.limits.iter().filter_map(|file| self.number(file));
        limits.filter(|&limit| limit < NO_LIMIT).min()
    }

    /// The bytes that the group's processes can still take, unless its limit has been lifted.
    pub fn room(&self) -> Option<usize> {
        let stat = fs::read_to_string(self.folder.join("memory.stat")).unwrap_or_default();
        let rows = stat.lines().filter_map(|line| line.split_once(' '));
        let cached = rows
            .filter(|(name, _)| self.version.caches.contains(name))
            .filter_map(|(_, bytes)| bytes.parse().ok());
        let used = cached.fold(self.number(self.version.usage).unwrap_or(0), u64::saturating_sub);
        usize::try_from(self.limit()?.saturating_sub(used)).ok()
    }
}

/// If a line of `mountinfo` shows the process's memory group, the mount point, the group's path
/// below it, and the version.
fn locate(mount: &str, memberships: &str) -> Option<(String, PathBuf, &'static Version)> {
    let has_memory = |list: &str| list.split(',').any(|name| name == "memory");
    let (place, kind) = mount.split_once(" - ")?;
    let (version, is_v2) = match kind.split(' ').collect::<Vec<_>>()[..] {
        ["cgroup2", ..] => (&V2, true),
        ["cgroup", _, options, ..] if has_memory(options) => (&V1, false),
        _ => return None,
    };
    let own = memberships.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        (if is_v2 { controllers.is_empty() } else { has_memory(controllers) }).then_some(path)
    })?;
    let unescape = |field: &str| field.replace("\\040", " ").replace("\\134", "\\");
    let mut fields = place.split(' ').skip(3).map(unescape);
    let (shown, top) = (fields.next()?, fields.next()?);
    // A group outside the process's namespace has a path that leaves the mount.
    let own = Path::new(own).strip_prefix(shown).ok().filter(|own| !own.starts_with(".."))?;
    Some((top, own.to_owned(), version))
}

#[cfg(test)]
pub(crate) mod tests {
    use tempfile::TempDir;

    use super::*;

    /// A folder that stands for the top of the file system.
    pub fn folder_with(files: &[(&str, &str)]) -> TempDir {
        let root = TempDir::new().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        root
    }

    fn rooms(files: &[(&str, &str)]) -> Vec<usize> {
        let root = folder_with(files);
        Cgroup::all(root.path()).iter().filter_map(Cgroup::room).collect()
    }

    #[test]
    fn version_2_counts_ancestors_and_not_cached_files() {
        let rooms = rooms(&[
            ("proc/self/cgroup", "0::/a/b/c\n"),
            ("proc/self/mountinfo", "1 2 0:3 / /my\\040groups rw shared:4 - cgroup2 none rw\n"),
            ("my groups/a/b/c/memory.max", "max\n"),
            ("my groups/a/b/memory.max", "9000\n"),
            ("my groups/a/b/memory.high", "8000\n"),
            ("my groups/a/b/memory.current", "3000\n"),
            ("my groups/a/b/memory.stat", "anon 2000\nactive_file 300\ninactive_file 700\n"),
            ("my groups/a/memory.max", "10000\n"),
            ("my groups/a/memory.current", "11000\n"),
        ]);
        assert_eq!(rooms, [6000, 0]);
    }

    #[test]
    fn version_1_is_found_in_a_container_that_mounts_a_part_of_the_tree() {
        let mounts = "1 2 0:3 /box /cpu rw - cgroup cgroup rw,cpu\n\
                      1 2 0:4 /box /mem rw - cgroup cgroup rw,memory\n";
        let rooms = rooms(&[
            ("proc/self/cgroup", "5:cpu:/box/other\n4:memory:/box/job\n0::/\n"),
            ("proc/self/mountinfo", mounts),
            ("mem/job/memory.limit_in_bytes", "9223372036854771712\n"),
            ("mem/other/memory.limit_in_bytes", "1\n"),
            ("mem/memory.limit_in_bytes", "5000\n"),
            ("mem/memory.usage_in_bytes", "2000\n"),
            ("mem/memory.stat", "inactive_file 1\ntotal_inactive_file 500\n"),
        ]);
        assert_eq!(rooms, [3500]);
    }

    #[test]
    fn missing_and_malformed_files_are_no_limit() {
        assert_eq!(rooms(&[]), []);
        let rooms = rooms(&[
            ("proc/self/cgroup", "nonsense\n0::/\n"),
            ("proc/self/mountinfo", " - \n1 - cgroup2\n1 2 0:3 / /g rw - cgroup2 none rw\n"),
            ("g/memory.max", "-1\n"),
        ]);
        assert_eq!(rooms, []);
    }
}
