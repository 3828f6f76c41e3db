"""With the real Helm on the real control plane, a predicted hang happens, and the values that `fix` writes end it."""

import json
import shlex
import subprocess

import pytest

from conformance.builders import deployment, nodes
from conformance.dice import Dice
from conformance.plane.control_plane import reusable_plane
from conformance.scenarios import progress, retry, testbed
from conformance.scenarios.scenario import Scenario
from tests.analyses.fix.charts import TYPE_ONLY, chart, template
from tests.analyses.fix.helpers import plan_of
from tests.support.cli import invoke
from tests.support.files import write_yaml


@pytest.fixture(scope="module")
def bed(server_programs):
    with reusable_plane(None) as plane:
        yield testbed.Testbed(plane)


@pytest.mark.parametrize("server_side", ["false", "true"])
def test_an_upgrade_hangs_until_fix_has_written_the_values(tmp_path, bed, helm, server_side):
    shop = chart(tmp_path / "shop", web=template(TYPE_ONLY, annotation="v{{ .Release.Revision }}"))
    (values := tmp_path / "values.yaml").write_text("# Ours.\n")
    inputs = (shop, "-f", values, "--cluster", write_yaml(tmp_path / "nodes.yaml", nodes(3)))
    web = [deployment("web", 3)]

    def upgrade():
        command = [helm, "upgrade", "--install", "shop", shop, f"--values={values}", "--disable-openapi-validation"]
        command += f"--kubeconfig={bed.plane.kubeconfig}", f"--server-side={server_side}"
        return subprocess.run(command, env={"HOME": str(tmp_path)}, capture_output=True, text=True, timeout=120)

    def upgrade_finishes():
        done = upgrade()
        assert done.returncode == 0, done.stderr
        return bed.settle(lambda: progress.all_finished(bed.api, web), testbed.QUIET_SECONDS, lambda: None)

    def predicted():
        results = json.loads(invoke("check", *inputs, "--only", "rollout-deadlock", "-o", "json").stdout)["results"]
        return [one["verdict"] for one in results]

    with bed.filled(Scenario.of(nodes(3) + web), retry.controllers_for(web), Dice(0)):
        assert upgrade_finishes()
        assert predicted() == ["always"]
        assert not upgrade_finishes()
        (fixed,) = plan_of(*inputs, "--write")["fixed"]
        assert values.read_text() == "# Ours.\nupdateStrategy:\n  type: Recreate\n"
        assert predicted() == ["never"]
        if server_side == "true":
            assert "rollingUpdate: Forbidden" in upgrade().stderr
            bed.plane.kubectl(*shlex.split(fixed["fixes"][0]["manualStep"].partition("kubectl")[2]))
        assert upgrade_finishes(), "from the rollout that is stuck"
        assert upgrade_finishes(), "from healthy pods"
