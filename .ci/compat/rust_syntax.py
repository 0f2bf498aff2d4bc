"""Prints the types, bounds and signatures of rustdoc's JSON as Rust."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

Json = Any


def variant(value: Json) -> tuple[str, Json]:
    """The name and the contents of an enum's variant, as serde writes it."""
    if isinstance(value, str):
        return value, None
    [(name, contents)] = value.items()
    return name, contents


def listed(before: str, parts: Iterable[str], after: str = "", between: str = ", ") -> str:
    """The parts between their brackets, or nothing if there are none."""
    text = between.join(parts)
    return text and before + text + after


@dataclass
class Printer:
    name_of: Callable[[int], str]
    """Gives the path to print for an item's id."""

    def type(self, node: Json) -> str:
        kind, it = variant(node)
        match kind:
            case "generic" | "primitive" | "lifetime":
                return str(it)
            case "type":
                return self.type(it)
            case "const" | "constant":
                return str(it["expr"])
            case "resolved_path":
                return self.path(it)
            case "tuple":
                return "(" + listed("", map(self.type, it), "," * (len(it) == 1)) + ")"
            case "slice":
                return f"[{self.type(it)}]"
            case "array":
                return f"[{self.type(it['type'])}; {it['len']}]"
            case "borrowed_ref":
                lifetime = f"{it['lifetime']} " if it["lifetime"] else ""
                return f"&{lifetime}{'mut ' * it['is_mutable']}{self.type(it['type'])}"
            case "raw_pointer":
                return f"*{'mut' if it['is_mutable'] else 'const'} {self.type(it['type'])}"
            case "impl_trait":
                return self.bounds("impl ", it)
            case "dyn_trait":
                traits = sorted(self.binder(t) + self.path(t["trait"]) for t in it["traits"])
                return listed("dyn ", filter(None, [*traits, it["lifetime"]]), between=" + ")
            case "function_pointer":
                return f"{self.binder(it)}{self.qualifiers(it)}fn{self.signature(it['sig'])}"
            case "qualified_path":
                trait = f" as {self.path(it['trait'])}" if it["trait"] else ""
                owner = f"<{self.type(it['self_type'])}{trait}>"
                return f"{owner}::{it['name']}{self.arguments(it['args'])}"
        raise ValueError(f"unknown kind of type: {node}")

    def path(self, node: Json) -> str:
        return self.name_of(node["id"]) + self.arguments(node["args"])

    def arguments(self, node: Json) -> str:
        if node is None:
            return ""
        kind, it = variant(node)
        if kind == "parenthesized":
            return self.call(it["inputs"], it["output"])
        return listed(
            "<", [*map(self.type, it["args"]), *map(self.constraint, it["constraints"])], ">"
        )

    def constraint(self, node: Json) -> str:
        kind, it = variant(node["binding"])
        value = f" = {self.type(it)}" if kind == "equality" else self.bounds(": ", it)
        return f"{node['name']}{self.arguments(node['args'])}{value}"

    def bounds(self, before: str, nodes: Json) -> str:
        return listed(before, sorted(map(self.bound, nodes)), between=" + ")

    def bound(self, node: Json) -> str:
        kind, it = variant(node)
        if kind == "trait_bound":
            relaxed = "?" if it["modifier"] == "maybe" else ""
            return self.binder(it) + relaxed + self.path(it["trait"])
        if kind == "use":
            return f"use<{', '.join(variant(each)[1] for each in it)}>"
        return str(it)

    def binder(self, node: Json) -> str:
        return listed("for<", map(self.parameter, node["generic_params"]), "> ")

    def parameter(self, node: Json) -> str:
        kind, it = variant(node["kind"])
        name = str(node["name"])
        if kind == "lifetime":
            return name + listed(": ", it["outlives"], between=" + ")
        if kind == "const":
            default = f" = {it['default']}" if it["default"] else ""
            return f"const {name}: {self.type(it['type'])}{default}"
        default = f" = {self.type(it['default'])}" if it["default"] else ""
        return name + self.bounds(": ", it["bounds"]) + default

    def parameters(self, nodes: Json) -> str:
        # An `impl Trait` argument is printed where it is used.
        written = (each for each in nodes if not variant(each["kind"])[1].get("is_synthetic"))
        return listed("<", map(self.parameter, written), ">")

    def where(self, generics: Json) -> str:
        return listed(" where ", sorted(map(self.predicate, generics["where_predicates"])))

    def predicate(self, node: Json) -> str:
        kind, it = variant(node)
        if kind == "bound_predicate":
            return self.binder(it) + self.type(it["type"]) + self.bounds(": ", it["bounds"])
        if kind == "lifetime_predicate":
            return listed(f"{it['lifetime']}: ", it["outlives"], between=" + ")
        return f"{self.type(it['lhs'])} = {self.type(it['rhs'])}"

    def qualifiers(self, function: Json) -> str:
        header = function["header"]
        abi = "" if header["abi"] == "Rust" else f"extern {variant(header['abi'])[0]} "
        return f"{'async ' * header['is_async']}{'unsafe ' * header['is_unsafe']}{abi}"

    def signature(self, node: Json) -> str:
        """Of the parameters' names, only `self` matters to a caller."""
        text = self.call([each for _, each in node["inputs"]], node["output"])
        is_method = any(name == "self" for name, _ in node["inputs"])
        return text.replace("(", "(self: ", 1) if is_method else text

    def call(self, inputs: Json, output: Json) -> str:
        result = f" -> {self.type(output)}" if output else ""
        return f"({', '.join(map(self.type, inputs))}){result}"
