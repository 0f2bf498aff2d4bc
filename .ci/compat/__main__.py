"""Fails if the Rust API or the C header has lost or changed anything that was released.

Usage: python3 -B .ci/compat

Each version is listed as a set of facts, and every fact of the release must still be there. The
check errs towards failing: it also reports a loosened bound or a renamed type parameter.
"""

import os
import subprocess
import sys
from pathlib import Path

import c_header
import rust_api

RELEASE = "a66a02c"
HEADER = "capi/include/tallyheap.h"


def unpack_release(root: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=root)
    subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)


def holds(what: str, released: set[str], current: set[str]) -> bool:
    if not released:
        sys.exit(f"found nothing in the released {what}")
    lost, new = released - current, current - released
    print(f"{what}: {len(released)} facts released, {len(lost)} lost, {len(new)} new")
    if lost:
        for fact in sorted(lost | new):
            print("-" if fact in lost else "+", fact)
    return not lost


def main() -> int:
    root = Path(__file__).resolve().parents[2]
    work = Path(os.environ.get("CARGO_TARGET_DIR", root / "target")).resolve() / "compat"
    release = work / RELEASE
    unpack_release(root, release)

    c_holds = holds("C header", c_header.facts(release / HEADER), c_header.facts(root / HEADER))
    # In one target folder, cargo would take one version's crates for the other's.
    released = rust_api.Api(release, release / "target")
    current = rust_api.Api(root, work / "current", released)
    rust_holds = holds("Rust API", released.facts(), current.facts())
    return 0 if c_holds and rust_holds else 1


if __name__ == "__main__":
    sys.exit(main())
