"""Who and what `akit serve` lets in."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from fastapi.routing import iter_route_contexts
from scripted import Server
from webapp import WebApp
from workspace import JUDGED, KEY, Workspace, case

from assaykit.web.app import create_app

pytestmark = pytest.mark.xdist_group("web-security")

TOKEN = "a-token-for-the-whole-team"
FRIEND = "https://dashboard.example"
SCHEMATHESIS = Path(__file__).parent.parent / ".tools" / "schemathesis" / "bin" / "schemathesis"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with Server() as server:
        akit = Workspace(folder, server.url, tmp_path_factory.getbasetemp() / "cache")
        akit.scenario(case(), case("judged", expected=JUDGED), case("no", "bye"), file="scenarios/suite.yaml")
        akit.scenario(file="elsewhere.yaml")
        akit.run()
        flags = "--allow-host", "evals.example", "--cors-origin", FRIEND
        with WebApp(akit, *flags, env={"ASSAYKIT_TOKEN": TOKEN}) as web:
            web.server = server
            yield web


def cookie_of(site):
    return site.request("POST", "/login", form={"token": TOKEN}, token=False).headers["set-cookie"].partition(";")[0]


def csrf_of(site, cookie):
    return re.search(r'name="csrf" value="(\w+)"', site.request("GET", "/", token=False, cookie=cookie).text)[1]


def test_every_route_but_login_and_health_needs_the_token(site):
    served = iter_route_contexts(create_app(None, None).routes)
    routes = {(method, route.path) for route in served for method in route.methods - {"HEAD"}}
    routes |= {("GET", "/nowhere"), ("GET", "/login/../api/runs")}
    assert {("POST", "/api/runs"), ("POST", "/labels"), ("GET", "/openapi.json")} < routes

    name, _, session = cookie_of(site).partition("=")
    wrong = [
        {},
        {"authorization": f"Bearer {TOKEN[:-1]}"},
        {"authorization": f"Bearer {session}"},
        {"cookie": f"{name}={TOKEN}"},
        {"cookie": f"{name}=9{session}"},
    ]
    let_in = {
        path
        for method, path in routes
        for headers in wrong
        if site.request(method, re.sub(r"\{.*?\}", "0", path), token=False, **headers).status != 401
    }
    assert let_in == {"/health", "/login", "/login/login.css", "/login/login.js"}


def test_logging_in(site):
    turned_away = site.request("GET", "/runs/latest?x=1", token=False, accept="text/html")
    assert turned_away.headers["location"] == "/login?next=%2Fruns%2Flatest%3Fx%3D1"
    refused = site.request("POST", "/login", form={"token": "é" + TOKEN}, token=False)
    assert (refused.status, refused.headers["set-cookie"], TOKEN in refused.text) == (401, None, False)
    for wanted, reached in {"/runs/latest?x=1": "/runs/latest?x=1", "//a.example": "/", "/\\a.example": "/"}.items():
        answer = site.request("POST", "/login", form={"token": f"{TOKEN}\n", "next": wanted}, token=False)
        assert answer.headers["location"] == reached
    cookie = answer.headers["set-cookie"]
    assert ("HttpOnly" in cookie, "SameSite=lax" in cookie, "Secure" in cookie) == (True, True, False)
    assert TOKEN not in cookie + site.log
    proxied = {"host": "evals.example", "origin": "https://evals.example"}
    assert (
        "Secure" in site.request("POST", "/login", form={"token": TOKEN}, token=False, **proxied).headers["set-cookie"]
    )


def test_only_known_hosts_are_answered(site):
    hosts = {"localhost:1": 200, "[::1]:80": 200, "EVALS.example": 200, "other.example": 400, "localhost.example": 400}
    assert {host: site.request("GET", "/api/runs", host=host).status for host in hosts} == hosts


def test_a_cookie_changes_nothing_without_the_pages_own_token_and_origin(site):
    cookie, other = cookie_of(site), cookie_of(site)
    own = {"run": "latest", "csrf": csrf_of(site, cookie)}

    def post(form, **headers):
        return site.request("POST", "/baselines", form=form, token=False, cookie=cookie, **headers).status

    assert [post({"run": "latest"}), post(own | {"csrf": csrf_of(site, other)})] == [403, 403]
    assert [post(own, origin=origin) for origin in ("null", "http://127.0.0.1:1", FRIEND)] == [403, 403, 403]
    assert site.request("POST", "/api/baselines", {"run": "latest"}, token=False, cookie=cookie).status == 403
    assert site.api("GET", "/baselines") == []
    assert post(own, origin=site.url) == 303
    assert len(site.api("GET", "/baselines")) == 1


def test_only_listed_origins_may_call_the_api_and_never_with_the_cookie(site):
    def preflight(origin):
        return site.request("OPTIONS", "/api/runs", token=False, origin=origin, access_control_request_method="POST")

    allowed = preflight(FRIEND).headers
    assert (allowed["access-control-allow-origin"], allowed["access-control-allow-credentials"]) == (FRIEND, None)
    assert preflight("https://other.example").headers["access-control-allow-origin"] is None
    calls = [site.request("POST", "/api/labels", {}, origin=each).status for each in (FRIEND, "https://other.example")]
    assert calls == [422, 403]


def test_pages_allow_nothing_inline_or_foreign(site):
    for path in ("/", "/login", "/runs/latest", "/nowhere"):
        headers = site.request("GET", path).headers
        sources = {word for rule in headers["content-security-policy"].split(";") for word in rule.split()[1:]}
        assert sources == {"'none'", "'self'", "data:"}
        assert (headers["referrer-policy"], headers["cache-control"]) == ("same-origin", "no-store")


def test_bodies_have_limits(site):
    assert site.request("POST", "/api/labels", body=b" " * (4 * 2**20 + 1)).status == 413
    assert site.request("POST", "/login", body=iter([b" " * 5000] * 2), token=False).status == 413
    assert site.request("POST", "/labels", body=b"\xff", content_type="application/x-www-form-urlencoded").status == 400


def test_a_request_names_no_path_target_or_variable(site):
    calls, outside = len(site.server.calls), str(site.akit.folder / "elsewhere.yaml")
    bodies = [{"files": [name]} for name in ("../elsewhere.yaml", outside, "*.yaml", ".", "")]
    extras = [{"target": "os:system"}, {"config": outside}, {"judge": "local:/tmp"}, {"judge": "openai:${HOME}"}]
    extras += [{"models": [name]} for name in ("local:models/mine", "./weights", "http://127.0.0.1:1", "app:reply")]
    for body in [*bodies, *({"files": ["suite.yaml"]} | extra for extra in extras)]:
        site.api("POST", "/runs", body, status=422)
    site.akit("baseline", "set", "latest", status=0)
    site.akit("baseline", "export", "baseline.json", status=0)
    assert "there is no run" in site.api("GET", "/compare?a=baseline.json&b=latest", status=404)["detail"]
    assert site.request("GET", "/static/..%2Fapp.py").status == 404
    assert len(site.server.calls) == calls


@pytest.mark.skipif(not SCHEMATHESIS.exists(), reason="needs `make .tools/schemathesis/.installed`")
def test_schemathesis_finds_no_server_error(site, tmp_path):
    document = site.request("GET", "/openapi.json").json()
    # These would take an address from the fuzzer. Their own tests hold it to loopback.
    document["paths"] = {
        path: kept
        for path, methods in document["paths"].items()
        if (kept := {method: each for method, each in methods.items() if not each.get("x-reaches-out")})
    }
    (tmp_path / "api.json").write_text(json.dumps(document))
    flags = f"--url {site.url} --seed 1 -n 8 --phases examples,fuzzing --generation-database none --no-shrink"
    checks = "--checks", "not_a_server_error,response_schema_conformance"
    command = [SCHEMATHESIS, "run", "api.json", *flags.split(), *checks, "-H", f"Authorization: Bearer {TOKEN}"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, env={"NO_PROXY": "*"})
    assert result.returncode == 0, result.stdout + result.stderr
    assert int(re.search(r"(\d+) generated", result.stdout)[1]) > 100
    assert KEY not in site.log


def test_what_keeps_it_from_starting(site, akit):
    def refusal(*flags, **env):
        return akit("serve", "--port", 0, *flags, env=env, status=2).stderr

    assert "16 or more" in refusal(ASSAYKIT_TOKEN="short")
    assert "is not an origin" in refusal("--cors-origin", "*")
    assert "Address already in use; choose another" in refusal("--port", site.port)
    without = "import sys; sys.modules['fastapi'] = None; from assaykit.cli.main import main; main()"
    result = subprocess.run([sys.executable, "-c", without, "serve"], cwd=akit.folder, capture_output=True, text=True)
    assert (result.returncode, 'pip install ".[web]"' in result.stderr) == (2, True)
