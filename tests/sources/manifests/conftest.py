import pytest

from podplan._errors import InputError
from podplan._sources.manifests.read import read_paths

WEB = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      containers:
        - name: main
          image: web:1
          resources:
            requests:
              cpu: 500m
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
"""


@pytest.fixture
def web():
    return WEB


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Reads text or bytes from a file named app.yaml."""
    monkeypatch.chdir(tmp_path)

    def read(content, **options):
        (tmp_path / "app.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_paths(["app.yaml"], **options)

    return read


@pytest.fixture
def problems(read):
    def problems(content, **options):
        with pytest.raises(InputError) as caught:
            read(content, **options)
        return list(caught.value.problems)

    return problems
