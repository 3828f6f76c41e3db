"""Small charts and repositories, and `fix --write` on them."""

import json
from textwrap import dedent

from tests.support.cli import invoke

DEADLOCK = ("--only", "rollout-deadlock", "--cluster", "nodes=3")

# As in Harbor's chart, only the type can be set.
TYPE_ONLY = """\
  strategy:
    type: {{ .Values.updateStrategy.type }}
    {{- if eq .Values.updateStrategy.type "Recreate" }}
    rollingUpdate: null
    {{- end }}
"""
WHOLE_STRATEGY = "  strategy: {{- toYaml .Values.strategy | nindent 4 }}\n"
ROLLING = "updateStrategy: {type: RollingUpdate}\n"
RECREATE = {"updateStrategy": {"type": "Recreate"}}
MAKE_WAY = {"strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 1}}}
# Scores keep every pod in one of these two zones.
UNEVEN = """\
apiVersion: podplan.io/v1
kind: NodePool
metadata: {name: large}
spec: {zones: [a], min: 3}
---
apiVersion: podplan.io/v1
kind: NodePool
metadata: {name: small}
spec: {zones: [b], min: 1, taints: [{key: spare, effect: PreferNoSchedule}]}
"""


def template(spec="", name="web", *, replicas=3, annotation="none", pod=None):
    """A Deployment. Unless `pod` is given its pods repel each other, so that its rollout hangs on three nodes."""
    repulsion = f"""\
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - {{topologyKey: kubernetes.io/hostname, labelSelector: {{matchLabels: {{app: {name}}}}}}}
"""
    return f"""\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {name}
spec:
  replicas: {replicas}
{spec}  selector:
    matchLabels: {{app: {name}}}
  template:
    metadata:
      labels: {{app: {name}}}
      annotations:
        note: {annotation}
    spec:
{repulsion if pod is None else pod}      containers:
      - {{name: main, image: registry.example/app:1}}
"""


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(dedent(text))
    return folder


def chart(folder, values=ROLLING, about="", **templates):
    files = {f"templates/{name}.yaml": text for name, text in (templates or {"web": template(TYPE_ONLY)}).items()}
    header = f"apiVersion: v2\nname: {folder.name}\nversion: 1.0.0\n{about}"
    return write_files(folder, {"Chart.yaml": header, "values.yaml": values, **files})


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def cure(folder, *args):
    """Runs `fix --write`, after which `check` must pass. Gives the plan, and the new text of each file that changed."""
    before = contents(folder)
    done = invoke("fix", *args, "--write", "-o", "json")
    assert done.exit_code == 0, done.output
    checked = invoke("check", *args)
    assert checked.exit_code == 0, checked.output
    changed = {name: data.decode(errors="replace") for name, data in contents(folder).items() if data != before[name]}
    return json.loads(done.stdout), changed
