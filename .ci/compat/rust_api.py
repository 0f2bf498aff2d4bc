"""Lists what a user of the promised crates can rely on, from rustdoc's JSON.

Items are named by their public paths, and re-exports are followed across crates. So an item can
move between private modules, or between the crates behind `tallyheap`. Rustdoc leaves out hidden
items. Where an addition breaks users, as a variant of an exhaustive enum does, one fact lists all
the members.
"""

import json
import os
import re
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rust_syntax import Json, Printer, variant

PROMISED = [
    "tallyheap",
    "tallyheap_accounting",
    "tallyheap_analysis",
    "tallyheap_chunks",
    "tallyheap_format",
    "tallyheap_sched",
]
INTERNAL = "{internal}"
"""Stands for an item of ours that has no public path."""
STABLE_AUTO_TRAITS = {"Send", "Sync", "Unpin", "UnwindSafe", "RefUnwindSafe"}


@dataclass(frozen=True)
class Item:
    crate: str
    id: int


def libraries(workspace: Path) -> dict[str, Json]:
    """The workspace's published Rust libraries, by the names of their crates."""
    command = ["cargo", "metadata", "--no-deps", "--format-version=1"]
    packages = json.loads(subprocess.check_output(command, cwd=workspace))["packages"]
    return {
        target["name"]: package
        for package in packages
        for target in package["targets"]
        if package["publish"] != [] and target["kind"] in (["lib"], ["proc-macro"])
    }


def document(workspace: Path, target: Path, packages: dict[str, Json]) -> dict[str, Json]:
    command = ["cargo", "doc", "--quiet", "--locked", "--no-deps", "--lib", "--all-features"]
    command += [f"--package={package['name']}" for package in packages.values()]
    # The stable rustdoc can write JSON, but its flag is unstable.
    flags = "-Zunstable-options --output-format=json --cap-lints=allow"
    settings = {"RUSTC_BOOTSTRAP": "1", "RUSTDOCFLAGS": flags, "CARGO_TARGET_DIR": str(target)}
    subprocess.run(command, cwd=workspace, env=os.environ | settings, check=True)
    return {name: json.loads((target / f"doc/{name}.json").read_bytes()) for name in packages}


def names(nodes: list[Json]) -> str:
    return f"[{', '.join(node['name'] for node in nodes)}]"


def elide_lifetimes(fact: str) -> str:
    """A lifetime that is named only once says no more than `'_`."""
    uses = Counter(re.findall(r"'\w+", fact))
    return re.sub(r"'(?!static\b)\w+", lambda name: name[0] if uses[name[0]] > 1 else "'_", fact)


class Api:
    def __init__(self, workspace: Path, target: Path, earlier: "Api | None" = None) -> None:
        """An item with several public paths goes by one that `earlier` has too."""
        self.packages = libraries(workspace)
        self.docs = document(workspace, target, self.packages)
        self.definitions = {
            (summary["kind"], *summary["path"]): Item(crate, int(number))
            for crate, doc in self.docs.items()
            for number, summary in doc["paths"].items()
            if summary["crate_id"] == 0
        }
        self.paths: defaultdict[Item, set[str]] = defaultdict(set)
        for crate in PROMISED:
            self.export(Item(crate, self.docs[crate]["root"]), crate)
        old = {path for paths in earlier.paths.values() for path in paths} if earlier else set()
        self.names: dict[Item, str] = {
            item: min(paths & old or paths) for item, paths in self.paths.items()
        }

    def node(self, item: Item) -> Json:
        """`None` if the item is private or hidden."""
        return self.docs[item.crate]["index"].get(str(item.id))

    def nodes(self, crate: str, ids: list[int | None]) -> list[Json]:
        found = (self.node(Item(crate, each)) for each in ids if each is not None)
        return [node for node in found if node]

    def resolve(self, crate: str, number: int) -> Item:
        """The item in the crate that defines it, if that is one of ours."""
        summary = self.docs[crate]["paths"].get(str(number))
        key = (summary["kind"], *summary["path"]) if summary else ()
        return self.definitions.get(key, Item(crate, number))

    def export(self, item: Item, path: str) -> None:
        """Notes that `item` is public at `path`, and so are the members of a module."""
        if node := self.node(item):
            self.paths[item].add(path)
            if "module" in node["inner"]:
                self.export_members(item, path)

    def export_members(self, module: Item, path: str) -> None:
        for node in self.nodes(module.crate, self.node(module)["inner"]["module"]["items"]):
            use = node["inner"].get("use")
            if not use:
                self.export(Item(module.crate, node["id"]), f"{path}::{node['name']}")
            elif use["is_glob"]:
                self.export_members(self.resolve(module.crate, use["id"]), path)
            else:
                self.export(self.resolve(module.crate, use["id"]), f"{path}::{use['name']}")

    def printer(self, crate: str) -> Printer:
        def name_of(number: int) -> str:
            if name := self.names.get(self.resolve(crate, number)):
                return name
            summary = self.docs[crate]["paths"].get(str(number))
            is_foreign = summary and summary["path"][0] not in self.docs
            return "::".join(summary["path"]) if is_foreign else INTERNAL

        return Printer(name_of)

    def facts(self) -> set[str]:
        found = {
            f"feature {crate}/{feature}" + f" enables {enabled}" * bool(enabled)
            for crate in PROMISED
            for feature, enables in self.packages[crate]["features"].items()
            for enabled in ["", *(enables if feature == "default" else [])]
        }
        for item, name in self.names.items():
            found.update(f"use {name} as {path}" for path in self.paths[item] - {name})
            found.update(self.describe(item.crate, self.node(item), name))
        return set(map(elide_lifetimes, found))

    def describe(self, crate: str, node: Json, name: str) -> Iterator[str]:
        show, (kind, it) = self.printer(crate), variant(node["inner"])
        if kind == "struct_field":
            yield f"field {name}: {show.type(it)}"
            return
        generics = it.get("generics", {"params": [], "where_predicates": []})
        head, where = name + show.parameters(generics["params"]), show.where(generics)
        match kind:
            case "module":
                yield f"mod {name}"
            case "proc_macro":
                yield f"{it['kind']} macro {name}"
                yield from (f"{name} takes #[{helper}]" for helper in it["helpers"])
            case "function":
                yield f"{show.qualifiers(it)}fn {head}{show.signature(it['sig'])}{where}"
                if it["header"]["is_const"]:
                    yield f"{name} is const"
            case "constant" | "assoc_const":
                yield f"const {name}: {show.type(it['type'])}"
            case "type_alias" | "assoc_type":
                value = f" = {show.type(it['type'])}" if it["type"] else ""
                yield f"type {head}{show.bounds(': ', it.get('bounds', []))}{value}{where}"
            case "struct" | "variant":
                yield f"{kind} {head}{where}"
                yield from self.fields(crate, node, name)
            case "enum":
                yield f"enum {head}{where}"
                yield from self.variants(crate, node, name)
            case "trait":
                bounds = show.bounds(": ", it["bounds"])
                yield f"{'unsafe ' * it['is_unsafe']}trait {head}{bounds}{where}"
                yield from self.trait_items(crate, it, name)
            case _:
                raise ValueError(f"{name} is a {kind}, which this check cannot describe yet")
        for attribute in node["attrs"]:
            if isinstance(attribute, dict) and "repr" in attribute:
                yield f"{name} has the repr {attribute['repr']}"
        for block in self.nodes(crate, it.get("impls", it.get("implementations", []))):
            yield from self.implementation(crate, block["inner"]["impl"])

    def fields(self, crate: str, node: Json, name: str) -> Iterator[str]:
        shape, it = variant(variant(node["inner"])[1]["kind"])
        if isinstance(it, dict):
            ids, is_whole = it["fields"], not it["has_stripped_fields"]
        else:
            ids, is_whole = it or [], None not in (it or [])
        fields = self.nodes(crate, ids)
        for field in fields:
            yield from self.describe(crate, field, f"{name}.{field['name']}")
        if is_whole and "non_exhaustive" not in node["attrs"]:
            yield f"{name} is {shape}, with just the fields {names(fields)}"

    def variants(self, crate: str, node: Json, name: str) -> Iterator[str]:
        it = node["inner"]["enum"]
        variants = self.nodes(crate, it["variants"])
        can_be_cast = all(each["inner"]["variant"]["kind"] == "plain" for each in variants)
        value = -1
        for each in variants:
            yield from self.describe(crate, each, f"{name}::{each['name']}")
            explicit = each["inner"]["variant"]["discriminant"]
            value = int(explicit["value"]) if explicit else value + 1
            if can_be_cast:
                yield f"{name}::{each['name']} is number {value}"
        if not it["has_stripped_variants"] and "non_exhaustive" not in node["attrs"]:
            yield f"{name} has just the variants {names(variants)}"

    def trait_items(self, crate: str, trait: Json, name: str) -> Iterator[str]:
        default = {"function": "has_body", "assoc_const": "value", "assoc_type": "type"}
        required = []
        for member in self.nodes(crate, trait["items"]):
            yield from self.describe(crate, member, f"{name}::{member['name']}")
            kind, it = variant(member["inner"])
            if not it[default[kind]]:
                required.append(member)
        required.sort(key=lambda member: member["name"])
        yield f"{name} requires just {names(required)}"
        if trait["is_dyn_compatible"]:
            yield f"{name} is dyn compatible"

    def implementation(self, crate: str, it: Json) -> Iterator[str]:
        if it["blanket_impl"] or it["is_negative"]:
            return
        if it["is_synthetic"] and it["trait"]["path"] not in STABLE_AUTO_TRAITS:
            return
        show, generics = self.printer(crate), it["generics"]
        subject = f"{show.path(it['trait'])} for " if it["trait"] else ""
        subject += show.type(it["for"])
        if INTERNAL in subject:
            return
        # Without their declarations, lifetimes that the block could leave out are named only once.
        plain_lifetime: Json = {"lifetime": {"outlives": []}}
        declared = [each for each in generics["params"] if each["kind"] != plain_lifetime]
        head = f"impl{show.parameters(declared)} {subject}{show.where(generics)}"
        if it["trait"]:
            yield head
        for member in self.nodes(crate, it["items"]):
            # The trait fixes the rest of its members.
            if not it["trait"] or "assoc_type" in member["inner"]:
                for fact in self.describe(crate, member, member["name"]):
                    yield f"{head} {{ {fact} }}"
