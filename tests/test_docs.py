"""Every file and command in the manual works. `manual.py` says how a page is read."""

import json
import re
import shutil
import subprocess

import pytest
import ragmodel
from calling import tool_calls
from manual import BLOCK, ROOT, follow
from scripted import embeddings, grade, rulings, says
from webapp import WebApp
from workspace import wait_until

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
READMES = sorted(ROOT.glob("examples/*/README.md"))
OWN_TESTS = ("store.md", "plugins.md", "web.md")  # libraries.md has its own in test_llm.py


def script(call):
    if not call.prompt:
        return embeddings([1, 2], [1, 2])
    if call.is_simulator:
        return says("How long do I have to return a kettle?", goal_reached="30 days" in call.prompt)
    if items := re.match(r"Items to judge:\n(\d+)", call.prompt):
        return rulings(*[True] * int(items[1]))
    if call.is_judge:
        return grade(1)
    if "order A17" in call.prompt:
        return tool_calls(("find_order", {"number": "A17"}))
    if "Friday" in call.prompt:
        return "It arrives on Friday."
    if "JSON" in call.prompt:
        return '{"city": "Paris", "population": 2100000}'
    return "Paris" if "France" in call.prompt else "Hello. You have 30 days."


@pytest.fixture
def akit(akit, server):
    server.script = script
    akit.env |= {"APP_URL": server.url, "APP_TOKEN": "a-token-for-the-app", "LANGSMITH_TRACING": "false"}
    return akit


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "```sh" in page.read_text("utf-8") and page.name not in OWN_TESTS],
    ids=lambda page: page.name,
)
def test_examples_run(akit, server, page):
    if page.name == "rag.md":
        server.script = ragmodel.script
    follow(akit, page)


def test_the_store_page_takes_a_run_along_to_postgresql(akit, postgres):
    akit.env["DATABASE_URL"] = postgres.new_database()
    history = follow(akit, ROOT / "docs" / "store.md")[-1]
    assert "example" in history


def test_the_plugins_page_adds_a_provider(akit):
    assert "acme-large" in follow(akit, ROOT / "docs" / "plugins.md")[-1]


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl on PATH")
def test_the_web_page_starts_a_run_with_curl(akit):
    blocks = [block["text"] for block in BLOCK.finditer((ROOT / "docs" / "web.md").read_text("utf-8"))]
    serve, start, ask = "".join(blocks).splitlines()
    assert serve == "akit serve"
    akit("init", status=0)
    with WebApp(akit) as web:

        def curl(line):
            line, env = line.replace("http://127.0.0.1:8321", web.url), akit.env | {"ASSAYKIT_TOKEN": web.token}
            return json.loads(subprocess.run(line, shell=True, env=env, capture_output=True, check=True).stdout)

        curl(start)
        wait_until(lambda: curl(ask).get("passed"))


@pytest.mark.parametrize("page", PAGES + READMES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / (path or page.name)
        assert linked.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", linked.read_text("utf-8")))
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_leads_to_every_page_and_example():
    readme = (ROOT / "README.md").read_text("utf-8")
    places = [*PAGES[1:], *(each.parent for each in READMES)]
    assert [place for place in places if f"({place.relative_to(ROOT).as_posix()}" not in readme] == []
