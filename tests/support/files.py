"""Turns objects into manifest files, and says where the optional test data is."""

import tempfile
from pathlib import Path

import yaml

from podplan._sources.manifests.read import read_paths

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"


class _NoAliases(yaml.SafeDumper):
    def ignore_aliases(self, data):
        return True


def to_yaml(*objects):
    """One YAML stream. Each argument is an object or a list of objects."""
    documents = [obj for item in objects for obj in (item if isinstance(item, list) else [item])]
    return yaml.dump_all(documents, Dumper=_NoAliases, sort_keys=False)


def write_yaml(path, *objects):
    path.write_text(to_yaml(*objects))
    return path


def read_text(text):
    """The objects that podplan reads from a file with this text."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input.yaml")
        path.write_bytes(text.encode(errors="replace"))
        return read_paths([path])
