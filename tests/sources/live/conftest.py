import gzip
import json
from types import SimpleNamespace

import pytest

from tests.sources.live.proxy import Proxy
from tests.support.cli import invoke


@pytest.fixture
def snapshot(tmp_path):
    """Takes a snapshot, and gives the run, the file's text and header, and the names of its objects by kind."""

    def take(*flags):
        path = tmp_path / "cluster.snapshot.gz"
        run = invoke("snapshot", "-f", path, *flags)
        assert run.exit_code == 0, run.stderr
        text = gzip.decompress(path.read_bytes()).decode()
        header, *batches = map(json.loads, text.splitlines())
        names = {}
        for batch in batches:
            names.setdefault(batch["kind"], []).extend(item["metadata"]["name"] for item in batch["items"])
        return SimpleNamespace(run=run, path=path, text=text, header=header, names=names)

    return take


@pytest.fixture
def proxy(plane):
    with Proxy(plane) as running:
        yield running
