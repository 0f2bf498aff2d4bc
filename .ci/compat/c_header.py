"""Lists a C header's constants, types, prototypes and struct layouts."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path


def facts(header: Path) -> set[str]:
    def preprocess(flag: str) -> str:
        return subprocess.check_output(["cc", "-E", flag, header], text=True)

    found = set(re.findall(r"^#define TALLYHEAP_.*", preprocess("-dM"), re.MULTILINE))
    text = re.sub(r"^#.*", "", preprocess("-P"), flags=re.MULTILINE)
    ours = [each for each in declarations(text) if "tallyheap_" in each]
    return found | set(map(without_parameter_names, ours)) | layouts(header, ours)


def declarations(text: str) -> Iterator[str]:
    """Cuts preprocessed C at each semicolon that is outside all braces."""
    pending = ""
    for piece in text.split(";"):
        pending += piece + ";"
        if pending.count("{") == pending.count("}"):
            yield " ".join(pending.split())
            pending = ""


def without_parameter_names(declaration: str) -> str:
    return re.sub(r"(?:(?<=\w) |(?<=\*))\w+(?=[,)])", "", declaration)


def layouts(header: Path, declared: list[str]) -> set[str]:
    """Asks the compiler, because a pragma can change a layout whose declaration stays the same."""
    figures = []
    for name, body in re.findall(r"(struct \w+) \{(.*?)\}", "".join(declared)):
        figures += [f"sizeof({name})", f"_Alignof({name})"]
        fields = re.findall(r"(\w+)(?:\[\w+\])*;", body)
        figures += [f"offsetof({name}, {field})" for field in fields]
    prints = "".join(f'printf("{figure} == %zu\\n", {figure});' for figure in figures)
    source = f"#include <stddef.h>\n#include <stdio.h>\nint main(void) {{ {prints} }}"
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "layouts"
        command = ["cc", "-include", str(header), "-xc", "-", "-o", str(program)]
        subprocess.run(command, input=source, text=True, check=True)
        return set(subprocess.check_output([program], text=True).splitlines())
