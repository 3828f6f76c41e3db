"""Credentials, RBAC, paging and retries, against a real API server."""

import base64
import json
import os
import socket
import sys
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from conformance.builders import nodes, pod, resource
from podplan._sources.live.read import read_live
from tests.sources.live.helpers import RBAC, ROOT, account_token, cluster_section, create, is_custom, write_kubeconfig
from tests.support.cli import invoke

pytestmark = pytest.mark.xdist_group("live-connecting")

OUR_PODS = [f"pod-{number:03}" for number in range(520)]
ALL_PODS = [*OUR_PODS, "neighbour"]


@pytest.fixture(scope="module")
def client_pair(tmp_path_factory):
    """A folder with an administrator's certificate, which is its own authority, and the key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=admin,O=system:masters")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    folder, pem = tmp_path_factory.mktemp("client"), serialization.Encoding.PEM
    (folder / "client.crt").write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem))
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "client.key").write_bytes(private)
    return folder


@pytest.fixture(scope="module")
def plane(module_control_plane, client_pair):
    flags = [RBAC, f"--client-ca-file={client_pair / 'client.crt'}"]
    plane = module_control_plane(scheduler=False, controllers=False, kubelets=False, api_server_flags=flags)
    create(plane, nodes(3), resource("v1", "Namespace", "other"), pod("neighbour", namespace="other"))
    create(plane, [pod(name) for name in OUR_PODS])
    create(plane, [resource("v1", "ServiceAccount", name) for name in ("reader", "tenant", "nobody")])
    plane.kubectl("apply", "-f", str(ROOT / "deploy/reader.yaml"))
    role = "--clusterrole=podplan-reader"
    plane.kubectl("create", "clusterrolebinding", "reader", role, "--serviceaccount=default:reader")
    plane.kubectl("create", "rolebinding", "tenant", role, "--serviceaccount=default:tenant", "--namespace=other")
    return plane


@pytest.fixture
def as_user(plane, tmp_path):
    """Gives the flag for a kubeconfig with this user."""

    def flag(user, cluster=None, **context):
        section = cluster_section(plane) | (cluster or {})
        return f"--kubeconfig={write_kubeconfig(tmp_path / 'kubeconfig', section, user, **context)}"

    return flag


@pytest.fixture
def through_proxy(plane, proxy, tmp_path):
    return f"--kubeconfig={write_kubeconfig(tmp_path / 'proxied', {'server': proxy.url}, {'token': plane.token})}"


@pytest.fixture
def refusal(tmp_path):
    def run(*flags):
        done = invoke("snapshot", "-f", tmp_path / "refused.gz", *flags)
        assert done.exit_code == 2
        assert not (tmp_path / "refused.gz").exists()
        return done.stderr

    return run


def plugin(folder, *credentials, version="v1"):
    """A credential plugin that gives these in turn, and notes what it was told."""
    script = folder / "plugin"
    script.write_text(f"""#!{sys.executable} -S
import json, os, pathlib, sys
calls = pathlib.Path(sys.argv[1])
with calls.open("a") as log:
    print(os.environ["KUBERNETES_EXEC_INFO"], file=log)
print(json.dumps({{"status": json.loads(os.environ["GIVE"])[len(calls.read_text().splitlines()) - 1]}}))
""")
    script.chmod(0o700)
    return {
        "exec": {
            "apiVersion": f"client.authentication.k8s.io/{version}",
            "command": "./plugin",
            "args": [str(folder / "calls")],
            "env": [{"name": "GIVE", "value": json.dumps(credentials)}],
            "provideClusterInfo": True,
        }
    }


def test_the_shipped_role_reads_everything(plane, as_user, snapshot):
    taken = snapshot(as_user({"token": account_token(plane, "reader")}))
    assert taken.run.stderr == ""
    assert taken.names["Pod"] == ALL_PODS
    assert "Saved 3 nodes and 521 pods" in taken.run.stdout


def test_reading_only_lists_and_uses_all_of_the_shipped_role(proxy, through_proxy, snapshot):
    snapshot(through_proxy)
    role = yaml.safe_load((ROOT / "deploy/reader.yaml").read_text())
    granted = {name for rule in role["rules"] if not is_custom(rule) for name in rule["resources"]}
    assert {method for method, _ in proxy.requests} == {"GET"}
    assert {urlsplit(path).path.rpartition("/")[2] for _, path in proxy.requests} == granted | {
        "version",
        "api",
        "apis",
    }


@pytest.mark.parametrize(("flags", "context"), [(["-n", "other"], {}), ([], {"namespace": "other"})])
def test_falls_back_on_one_namespace_and_says_so(plane, as_user, snapshot, flags, context):
    taken = snapshot(as_user({"token": account_token(plane, "tenant")}, **context), *flags)
    assert taken.names["Pod"] == ["neighbour"]
    forbidden, confined = taken.run.stderr.splitlines()
    assert "Node," in forbidden
    assert "Pod," in confined and "outside the namespace other" in confined


def test_empty_lists_that_the_server_writes_as_null_and_operators_own_revisions(plane, as_user, snapshot):
    driver = {"name": "nfs.example.com", "nodeID": "a"}
    create(
        plane,
        resource("storage.k8s.io/v1", "CSINode", "node-1", spec={}),
        resource("storage.k8s.io/v1", "CSINode", "node-2", spec={"drivers": [driver]}),
        resource("v1", "LimitRange", "empty", spec={}),
        resource("apps/v1", "ControllerRevision", "vm", revision=1, data={"spec": {"template": "hush-hush"}}),
    )
    assert plane.api.get("/apis/storage.k8s.io/v1/csinodes/node-1")["spec"] == {"drivers": None}
    taken = snapshot(as_user({"token": plane.token}))
    assert taken.names["CSINode"] == ["node-1", "node-2"]
    assert "hush-hush" not in taken.text


def test_a_namespace_does_not_hide_other_tenants(plane, as_user, snapshot):
    assert snapshot(as_user({"token": plane.token}), "-n", "other").names["Pod"] == ALL_PODS


def test_a_user_who_may_list_nothing(plane, as_user, refusal):
    assert "podplan-reader" in refusal(as_user({"token": account_token(plane, "nobody")}))


def test_impersonation_gives_up_the_users_own_rights(plane, as_user, snapshot):
    user = {"token": plane.token, "as": "system:serviceaccount:default:tenant"}
    assert snapshot(as_user(user), "-n", "other").names["Pod"] == ["neighbour"]


def test_client_certificate_in_files_beside_the_kubeconfig(plane, client_pair, snapshot):
    user = {"client-certificate": "client.crt", "client-key": "client.key"}
    config = write_kubeconfig(client_pair / "kubeconfig", cluster_section(plane), user)
    assert snapshot("--kubeconfig", config).names["Pod"] == ALL_PODS


def test_client_certificate_inline(client_pair, as_user, snapshot):
    files = {"client-certificate-data": "client.crt", "client-key-data": "client.key"}
    user = {field: base64.b64encode((client_pair / name).read_bytes()).decode() for field, name in files.items()}
    assert snapshot(as_user(user)).names["Pod"] == ALL_PODS


def test_token_file_beside_the_kubeconfig(plane, as_user, snapshot, tmp_path):
    (tmp_path / "token").write_text(f"{plane.token}\n")
    assert snapshot(as_user({"tokenFile": "token"})).names["Pod"] == ALL_PODS


@pytest.mark.parametrize("version", ["v1", "v1beta1"])
def test_credential_plugin_is_asked_again_when_its_token_is_refused(plane, as_user, snapshot, tmp_path, version):
    user = plugin(tmp_path, {"token": "expired"}, {"token": plane.token}, version=version)
    assert snapshot(as_user(user)).names["Pod"] == ALL_PODS
    first, _ = map(json.loads, (tmp_path / "calls").read_text().splitlines())
    assert first["apiVersion"].endswith(version)
    assert first["spec"] == {"interactive": False, "cluster": cluster_section(plane)}


def test_credential_plugin_that_gives_a_certificate(client_pair, as_user, snapshot, tmp_path):
    files = {"clientCertificateData": "client.crt", "clientKeyData": "client.key"}
    user = plugin(tmp_path, {field: (client_pair / name).read_text() for field, name in files.items()})
    assert snapshot(as_user(user)).names["Pod"] == ALL_PODS


def test_kubeconfigs_are_merged_and_a_context_can_be_chosen(plane, snapshot, tmp_path, monkeypatch):
    first = tmp_path / "first"
    contexts = [{"name": "chosen", "context": {"cluster": "test", "user": "test"}}]
    first.write_text(json.dumps({"contexts": contexts, "users": [{"name": "test", "user": {"token": plane.token}}]}))
    second = write_kubeconfig(tmp_path / "second", cluster_section(plane), {"token": "shadowed"})
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, [first, tmp_path / "absent", second])))
    assert snapshot("--context", "chosen").names["Pod"] == ALL_PODS


def test_a_pod_uses_its_own_account(plane, snapshot, tmp_path, monkeypatch):
    (tmp_path / "token").write_text(account_token(plane, "tenant"))
    (tmp_path / "namespace").write_text("other")
    (tmp_path / "ca.crt").write_bytes(base64.b64decode(cluster_section(plane)["certificate-authority-data"]))
    monkeypatch.setattr("lightkube.config.kubeconfig.SERVICE_ACCOUNT", str(tmp_path))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(urlsplit(plane.url).port))
    assert snapshot().names["Pod"] == ["neighbour"]


def test_the_servers_certificate_is_checked_against_tls_server_name(plane, as_user, snapshot, refusal):
    user = {"token": plane.token}
    assert snapshot(as_user(user, {"tls-server-name": "kubernetes.default.svc"})).names["Pod"] == ALL_PODS
    assert "CERTIFICATE_VERIFY_FAILED" in refusal(as_user(user, {"tls-server-name": "other.invalid"}))


@pytest.mark.parametrize(
    ("user", "cause"),
    [
        ({"token": "hush-hush"}, "refused the credentials"),
        ({"token": "hush-hush\nagain"}, "characters that HTTP forbids"),
        ({"token": ["hush-hush"]}, "Expected `str | null`"),
        ({"tokenFile": "absent"}, "absent not found"),
        ({"client-certificate": "absent.crt", "client-key": "absent.key"}, "No such file"),
        ({"client-certificate-data": "hush-hush"}, "cannot use context 'test'"),
        ({"auth-provider": {"name": "oidc"}}, "auth-provider not supported"),
        ({"exec": {"apiVersion": "v1", "command": "./absent", "installHint": "Install it."}}, "Install it."),
        ({"exec": {"apiVersion": "v1", "command": "false"}}, "failed with exit status 1"),
        ({"exec": {"apiVersion": "v1", "command": "echo", "args": ["hush-hush"]}}, "printed no ExecCredential"),
    ],
)
def test_bad_credentials_are_named_but_not_shown(as_user, refusal, user, cause):
    errors = refusal(as_user(user))
    assert cause in errors
    assert "hush-hush" not in errors


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("users:\n- name: a\n  token: hush-hush: [\n", "kubeconfig:3: not valid YAML"),
        ("- a list", "not a kubeconfig"),
        ("", "no current-context"),
        ("current-context: a\ncontexts: [{name: b, context: {}}]", "there is no context 'a'; it has b"),
        ("current-context: a\ncontexts: [{name: a, context: {cluster: c}}]", "there is no cluster 'c'"),
        ("current-context: a\ncontexts: [{name: a, context: {cluster: c}}]\nclusters: [{name: c}]", "names no server"),
    ],
)
def test_bad_kubeconfig(refusal, tmp_path, text, cause):
    (tmp_path / "kubeconfig").write_text(text)
    errors = refusal("--kubeconfig", tmp_path / "kubeconfig")
    assert cause in errors
    assert "hush-hush" not in errors


def test_no_kubeconfig(refusal):
    assert "no such kubeconfig" in refusal()


def test_a_server_that_does_not_listen(refusal, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"https://127.0.0.1:{closed.getsockname()[1]}"
        config = write_kubeconfig(tmp_path / "kubeconfig", {"server": url}, {})
        assert f"{url}: cannot reach the API server" in refusal("--kubeconfig", config)


def test_a_server_that_is_not_kubernetes(proxy, through_proxy, refusal):
    proxy.interfere = lambda exchange: exchange.answer(200, b"<html>Please log in</html>")
    assert "not what a Kubernetes API server sends" in refusal(through_proxy)


def test_an_object_that_cannot_be_read_is_named(proxy, through_proxy, refusal):
    page = {"metadata": {}, "items": [{"metadata": {"name": "odd"}, "spec": {"taints": 7}}]}
    proxy.interfere = lambda exchange: "/nodes?" in exchange.path and exchange.answer(200, page)
    assert "cannot read Node//odd: spec.taints: expected a list" in refusal(through_proxy)


def test_progress_counts_pages(plane):
    calls = []
    read_live(plane.kubeconfig, None, None, lambda *call: calls.append(call))
    assert calls[:2] == [(500, 521, "reading Pod objects"), (521, 521, "reading Pod objects")]


def is_second_page(exchange):
    return "continue=" in exchange.path


def expired_with_a_new_token(exchange):
    return exchange.answer(410, {"metadata": {"continue": parse_qs(urlsplit(exchange.path).query)["continue"][0]}})


FAULTS = {
    "expired token": (lambda exchange: exchange.answer(410, {"reason": "Expired"}), 4),
    "expired token, with a new one": (expired_with_a_new_token, 3),
    "throttled": (lambda exchange: exchange.answer(429, b"Too many requests", {"Retry-After": "0"}), 3),
    "gateway error": (lambda exchange: exchange.answer(502, b"<html>"), 3),
    "no reply": (lambda exchange: exchange.hang_up(), 3),
    "half a reply": (lambda exchange: exchange.answer(200, b"{", {"Content-Length": 9}) and exchange.hang_up(), 3),
}


@pytest.mark.parametrize(("fault", "pages_asked"), FAULTS.values(), ids=FAULTS)
def test_a_failed_page_loses_and_repeats_nothing(proxy, through_proxy, snapshot, fault, pages_asked):
    faults = [fault]
    proxy.interfere = lambda exchange: is_second_page(exchange) and faults and faults.pop()(exchange)
    assert snapshot(through_proxy).names["Pod"] == ALL_PODS
    assert sum("/pods?" in path for _, path in proxy.requests) == pages_asked


def test_throttling_is_waited_out_as_asked_but_not_for_ever(proxy, through_proxy, refusal, monkeypatch):
    pauses = []
    monkeypatch.setattr("time.sleep", pauses.append)
    proxy.interfere = lambda exchange: exchange.answer(429, {"message": "slow down"}, {"Retry-After": "7"})
    assert "status 429: slow down" in refusal(through_proxy)
    assert set(pauses) == {7}


def test_tokens_that_always_expire(proxy, through_proxy, refusal):
    proxy.interfere = lambda exchange: is_second_page(exchange) and exchange.answer(410, {"message": "too old"})
    assert "too old" in refusal(through_proxy)
