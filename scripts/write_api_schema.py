"""Print the sandbox's table of API fields: names, protobuf numbers, types and how lists merge.

usage: python scripts/write_api_schema.py FOLDER > src/podplan/_servers/sandbox/api/schema.txt
FOLDER holds the Go modules `api` and `apimachinery` of the Kubernetes version to follow.
"""

import re
import sys
from pathlib import Path

from podplan._servers.sandbox.api.resources import BUILT_IN
from podplan._servers.sandbox.api.schema import EXTRA_KINDS, type_name

HEADER = """\
# The fields of the Kubernetes API; written by scripts/write_api_schema.py and read by schema.py.
# TYPE [atomic]: NUMBER NAME TYPE [FLAG…]; …   where the NAME "." inlines another type's fields,
# and the NUMBER 0 is for a field that only JSON has.
# Flags: `pointer` and `always` say when a zero value is written; `keys=`, `set` and `atomic` are for server-side
# apply; `merge=` and `retainKeys` are for strategic merge patches."""
SCALARS = {
    "string": "string",
    "bool": "bool",
    "int32": "int32",
    "int64": "int64",
    "[]byte": "bytes",
    "UID": "string",
    "Quantity": "quantity",
    "IntOrString": "int-or-string",
    "Time": "time",
    "MicroTime": "microtime",
    "RawExtension": "any",
    "FieldsV1": "any",
}
FIELD = re.compile(r"((?:\t//.*\n|\n)*)\t(?:\w+ +)?(\S+) +`(.*)`")


class Writer:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.lines: dict[str, str] = {}

    def source(self, package: str) -> str:
        path = self.folder / ("apimachinery/pkg/apis" if package == "meta/v1" else "api") / package
        return "".join(file.read_text() for file in sorted(path.glob("*types.go")))

    def resolve(self, package: str, go_type: str) -> str:
        go_type = go_type.removeprefix("*")
        alias, _, name = go_type.rpartition(".")
        if go_type in SCALARS:
            return SCALARS[go_type]
        if go_type.startswith("[]"):
            return "[]" + self.resolve(package, go_type[2:])
        if go_type.startswith("map["):
            return "{}" + self.resolve(package, go_type.partition("]")[2])
        if name in SCALARS:
            return SCALARS[name]
        if alias:
            package = "meta/v1" if alias == "metav1" else "core/v1"
        found = re.search(
            rf"^((?://.*\n|\n)*)type {name} (?:= )?(struct ?\{{\}}|struct \{{\n(?s:.*?)^\}}|\S+)",
            self.source(package),
            re.M,
        )
        assert found, f"no type {name} in {package}"
        if not found[2].startswith("struct"):
            return self.resolve(package, found[2])
        qualified = f"{package}.{name}"
        if qualified not in self.lines:
            self.lines[qualified] = ""
            fields = [self.field(package, *parts) for parts in FIELD.findall(found[2])]
            atomic = " atomic" if "+structType=atomic" in found[1] else ""
            self.lines[qualified] = f"{qualified}{atomic}: {'; '.join(fields)}".rstrip()
        return qualified

    def field(self, package: str, comments: str, go_type: str, tag_text: str) -> str:
        if go_type.endswith("TypeMeta"):
            return "0 kind string; 0 apiVersion string"
        tags = dict(re.findall(r'(\w+):"(.*?)"', tag_text))
        name, *options = tags["json"].split(",")
        strategies = tags.get("patchStrategy", "")
        keys = re.findall(r"\+listMapKey=(\w+)", comments)
        flags = {
            "pointer": go_type.startswith("*") or "omitzero" in options,
            "always": name and "omitempty" not in options,
            f"keys={','.join(keys)}": keys,
            "set": "+listType=set" in comments,
            "atomic": "+mapType=atomic" in comments or "+structType=atomic" in comments,
            f"merge={tags.get('patchMergeKey', '')}": "merge" in strategies,
            "retainKeys": "retainKeys" in strategies,
        }
        shape = self.resolve(package, go_type).replace(f"{package}.", "")
        return " ".join([tags["protobuf"].split(",")[1], name or ".", shape, *(flag for flag in flags if flags[flag])])


def main() -> None:
    writer = Writer(Path(sys.argv[1]))
    for api_version, kind in [*((resource.api_version, resource.kind) for resource in BUILT_IN), *EXTRA_KINDS]:
        package, _, name = type_name(api_version, kind).rpartition(".")
        if writer.source(package):
            writer.resolve(package, name)
    print(HEADER, *sorted(writer.lines.values()), sep="\n")


if __name__ == "__main__":
    main()
