"""One input of the soundness tests, and its form as a YAML file."""

import json
import re
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.support.files import to_yaml


@dataclass(frozen=True, eq=False)
class Case:
    """Its file is plain manifests. A comment such as `# options: {steps: [drain node-1]}` holds the other fields."""

    name: str
    objects: list
    cluster: str | None = None
    together: bool = False
    steps: list | tuple = ()
    given: list | tuple = ()
    """The steps that come before the questions of `check`."""
    only: list | tuple = ()
    """For a regression that is too large for some rules, the rules to judge."""

    @classmethod
    def read(cls, path):
        text = path.read_text()
        options = re.search(r"^# options: (.*)", text, re.MULTILINE)
        objects = list(filter(None, yaml.safe_load_all(text)))
        return cls(path.stem, objects, **(yaml.safe_load(options[1]) if options else {}))

    def as_yaml(self):
        options = {"cluster": self.cluster, "together": self.together, "steps": self.steps, "given": self.given}
        return f"# options: {json.dumps(options)}\n{to_yaml(self.objects)}"

    @contextmanager
    def saved_on_failure(self):
        """Prints the case, which is all that a CI log keeps, and writes it to a file."""
        try:
            yield
        except Exception as error:
            path = Path(tempfile.mkdtemp(prefix="podplan-case-")) / f"{self.name}.yaml"
            path.write_text(self.as_yaml())
            print(self.as_yaml())
            error.add_note(f"The case is in {path}. Shrink it, and keep it in regressions/.")
            raise
