"""Proxies, trust and a plugin's environment. In each case the real kubectl must do the same."""

import json
import os
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import yaml

from tests.sources.live.helpers import SECRET, write_kubeconfig
from tests.sources.live.network import (
    LOOPBACK,
    SERVER_NAME,
    Certificate,
    EmptyCluster,
    HttpProxy,
    Listener,
    NoProxy,
    SocksProxy,
)
from tests.support.cli import invoke

pytestmark = pytest.mark.xdist_group("live-like-kubectl")

# This address leads to the test's own listeners, but does not count as loopback.
ADDRESS = "0.0.0.0"
# No DNS query can hold a label this long, so a client that goes directly fails without sending anything.
NAME = f"{'a' * 64}.corp.test"

ROOT = Certificate("root")
INTERMEDIATE = Certificate("intermediate", ROOT)
LEAF = Certificate("server", INTERMEDIATE, serves=True)


@pytest.fixture(scope="module")
def listeners(tmp_path_factory):
    tls = LEAF.serving(tmp_path_factory.mktemp("tls"))
    with ExitStack() as stack:
        api = stack.enter_context(Listener(EmptyCluster, tls))
        others = {
            "plain": Listener(EmptyCluster),
            "http": Listener(HttpProxy, upstream=api.port),
            "https": Listener(HttpProxy, tls, api.port),
            "socks5": Listener(SocksProxy, upstream=api.port),
            "broken": Listener(NoProxy),
        }
        yield {"api": api} | {name: stack.enter_context(one) for name, one in others.items()}


@pytest.fixture
def connect(listeners, kubectl, tmp_path, monkeypatch):
    """Runs both clients, and gives what both did. In text, `{socks5}` and the like stand for a listener's address."""
    addresses = {name: f"{LOOPBACK}:{one.port}" for name, one in listeners.items()} | {"port": listeners["api"].port}

    def outcome(status):
        seen = {name: set(one.seen) for name, one in listeners.items() if one.seen}
        for one in listeners.values():
            one.seen.clear()
        tokens = seen.pop("api", set()) | seen.pop("plain", set())
        return SimpleNamespace(works=status == 0, tokens=tokens, proxies=seen)

    def run(server="https://{api}", env=None, cluster=None, user=None, edit=str):
        for name, value in (env or {}).items():
            monkeypatch.setenv(name, value.format(**addresses))
        section = {"server": server, "certificate-authority-data": ROOT.data, "tls-server-name": SERVER_NAME}
        section = {name: value.format(**addresses) for name, value in (section | (cluster or {})).items()}
        config = write_kubeconfig(tmp_path / "kubeconfig", section, user or {"token": "t"})
        config.write_text("---\n" + edit(config.read_text()))
        theirs = subprocess.run([kubectl, "--kubeconfig", config, "get", "--raw=/version"], capture_output=True)
        expected = outcome(theirs.returncode)
        ours = invoke("snapshot", "--kubeconfig", config, "-f", tmp_path / "snapshot.gz")
        found = outcome(ours.exit_code)
        assert (found.works, found.proxies) == (expected.works, expected.proxies), (ours.stderr, theirs.stderr)
        assert server.startswith("http:") or found.tokens == expected.tokens
        found.errors = ours.stderr
        return found

    return run


@pytest.mark.parametrize(
    ("server", "env", "through"),
    [
        ("https://{api}", {"HTTPS_PROXY": "http://{http}"}, None),
        ("https://localhost:{port}", {"HTTPS_PROXY": "http://{http}"}, None),
        ("http://{plain}", {"HTTP_PROXY": "http://{http}"}, None),
        ("https://{api}", {"HTTPS_PROXY": "no such://thing"}, None),
        (f"https://{ADDRESS}:{{port}}", {"ALL_PROXY": "socks5://{socks5}", "HTTP_PROXY": "http://{http}"}, None),
        (f"https://{NAME}", {"HTTPS_PROXY": "{http}", "ALL_PROXY": "socks4://{broken}"}, "http"),
        (f"https://{NAME}", {"HTTPS_PROXY": "https://{https}", "https_proxy": "http://{http}"}, "https"),
        (f"https://{NAME}", {"HTTPS_PROXY": "", "https_proxy": "socks5://{socks5}"}, "socks5"),
        (f"https://{NAME}", {"HTTPS_PROXY": "socks5h://{socks5}"}, "socks5"),
        (f"https://{NAME}", {"HTTPS_PROXY": "{http}", "NO_PROXY": "other.test", "no_proxy": "*"}, "http"),
        (f"http://{NAME}:81", {"http_proxy": "{http}", "HTTPS_PROXY": "{broken}"}, "http"),
    ],
)
def test_the_environment_chooses_the_proxy(connect, server, env, through):
    done = connect(server, env)
    assert done.works
    assert list(done.proxies) == ([through] if through else [])


@pytest.mark.parametrize(
    ("host", "no_proxy", "is_exempt"),
    [
        (ADDRESS, "*", True),
        (ADDRESS, f"fd00::/8, ::1 ,,[bad,{ADDRESS}", True),
        (ADDRESS, "0.1.2.3/8", True),
        (ADDRESS, f"{ADDRESS}:{{port}}", True),
        (ADDRESS, f"[::ffff:{ADDRESS}]:{{port}}", True),
        (ADDRESS, f"10.0.0.0/8,::/0,{ADDRESS}:1,.0,0.*,{ADDRESS}/255.0.0.0", False),
        (NAME, NAME, True),
        (NAME, "CORP.test", True),
        (NAME, "other.test, .corp.test", True),
        (NAME, "*.corp.test:{port}", True),
        (NAME, f"orp.test,.{NAME},*.{NAME},corp.test:1,corp,*test,0.0.0.0/0,https://corp.test,:{{port}}", False),
    ],
)
def test_no_proxy(connect, host, no_proxy, is_exempt):
    done = connect(f"https://{host}:{{port}}", {"HTTPS_PROXY": "{http}", "no_proxy": no_proxy})
    assert bool(done.proxies) != is_exempt
    assert done.works or "cannot reach the API server" in done.errors


def test_no_proxy_knows_the_default_port(connect):
    assert not connect(f"https://{NAME}", {"HTTPS_PROXY": "{http}", "NO_PROXY": "corp.test:443"}).proxies


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
def test_proxy_url_holds_for_loopback_and_whatever_the_environment_says(connect, listeners, scheme):
    env = {"HTTPS_PROXY": "{broken}", "NO_PROXY": "*"}
    done = connect(env=env, cluster={"proxy-url": f"{scheme}://me:p%40ss@{{{scheme}}}"})
    assert done.works
    assert done.proxies == {scheme: {(f"{LOOPBACK}:{listeners['api'].port}", "me:p@ss")}}


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_an_ipv6_server_behind_a_proxy(connect, scheme):
    assert connect("https://[::1]:{port}", cluster={"proxy-url": f"{scheme}://{{{scheme}}}"}).works


@pytest.mark.parametrize(
    ("proxy", "cause"),
    [
        (f"http://me:{SECRET}@{{broken}}", f"through the proxy http://{LOOPBACK}:"),
        (f"socks5://me:{SECRET}@{{broken}}", f"through the proxy socks5://{LOOPBACK}:"),
        (f"socks4://me:{SECRET}@{{broken}}", "proxy-url is not an http, https or socks5 URL"),
        (f"http://me:{SECRET}/@{{broken}}", "proxy-url is not an http, https or socks5 URL"),
    ],
)
def test_a_bad_proxy_is_named_without_its_password(connect, proxy, cause):
    done = connect(cluster={"proxy-url": proxy})
    assert cause in done.errors
    assert SECRET not in done.errors


@pytest.mark.parametrize(
    ("anchor", "works"),
    [(INTERMEDIATE, True), (LEAF, True), (Certificate("intermediate", ROOT), False)],
    ids=["intermediate", "the server's own", "another of the same name"],
)
def test_any_certificate_of_the_chain_can_be_the_one_that_is_trusted(connect, anchor, works):
    assert connect(cluster={"certificate-authority-data": anchor.data}).works == works


def test_a_plugins_environment(connect, tmp_path, monkeypatch):
    script = tmp_path / "fetch-token"
    reply = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "%s"}}
    script.write_text(f"#!/bin/sh\nprintf '{json.dumps(reply)}' \"$#,${{A-unset}},${{B-unset}},$C,$D,$E,$F,$PATH\"\n")
    script.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    values = [("B", None), ("C", "first"), ("C", "last"), ("D", "DATE"), ("E", "TIME"), ("PATH", "/nowhere")]
    plugin = {
        "apiVersion": reply["apiVersion"],
        "command": "fetch-token",
        "args": [None],
        "interactiveMode": "Never",
        "env": [{"name": "A"}, *({"name": name, "value": value} for name, value in values)],
    }
    done = connect(
        env={"A": "inherited", "F": "inherited"},
        user={"exec": plugin},
        edit=lambda text: text.replace('"DATE"', "2024-01-02").replace('"TIME"', "12:30"),
    )
    assert done.tokens == {"Bearer 1,,,last,2024-01-02,12:30,inherited,/nowhere"}


def test_a_context_whose_user_is_not_defined_is_anonymous(connect):
    def without_users(text):
        return yaml.safe_dump(yaml.safe_load(text) | {"users": []})

    assert connect("http://{plain}", edit=without_users).works


@pytest.mark.parametrize(("server", "works"), [("http://{plain}", True), ("https://{api}", False)])
def test_a_missing_ssl_cert_file_is_passed_over(connect, tmp_path, server, works):
    done = connect(server, {"SSL_CERT_FILE": str(tmp_path / "none.pem")}, {"certificate-authority-data": ""})
    assert done.works == works
    assert works or "certificate" in done.errors
