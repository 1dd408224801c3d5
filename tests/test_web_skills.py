"""Skills in the web app: importing from a real Git server, editing, and running."""

import html
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from gitserver import GitServer, Repository, evals, page, write
from hypothesis import given
from hypothesis import strategies as st
from test_skill_runs import honest, saying, system_of
from workspace import KEY

from assaykit.skills.diffs import _patch
from assaykit.web.areas.skills.patches import lines_of

MODEL = {"model": "openai:gpt-4o-mini"}
HOSTILE = "<script>window.ran = 1</script>"
JAM = {
    "SKILL.md": page("jam", "Always end with the word marmalade."),
    "evals/evals.json": evals(saying("marmalade"), saying("honey", id=2)),
}


def within(folder, files):
    return {f"{folder}/{path}": content for path, content in files.items()}


@pytest.fixture
def origin(tmp_path_factory):
    root = tmp_path_factory.mktemp("git")
    with GitServer(root, token=None) as git:
        repository = Repository(root / "skills")
        repository.url, repository.server = f"{git.url}/skills", git
        yield repository


@pytest.fixture
def jam(akit):
    write(akit.folder / "source", JAM)
    akit("skills", "import", "source", status=0)


def test_importing_syncing_and_restoring(web, origin):
    tea = {"SKILL.md": page("tea", HOSTILE, HOSTILE), "notes.md": HOSTILE, "cup.png": b"\0"}
    tea["evals/evals.json"] = evals({"name": HOSTILE, "prompt": HOSTILE, "assertions": [HOSTILE]})
    origin.commit(within("jam", JAM) | within("tea", tea) | within("other/jam", {"SKILL.md": page("jam")}))
    source = {"url": origin.url}
    assert [each["path"] for each in web.api("POST", "/skills/discover", source)["skills"]] == [
        "jam",
        "other/jam",
        "tea",
    ]
    assert web.api("GET", "/skills") == []
    assert "tick at least one" in web.request("POST", "/import/chosen", form=source).text.lower()
    results = web.api("POST", "/skills", source | {"skills": ["jam", "tea", "other/jam"]})
    assert [each["outcome"] for each in results] == ["new", "new", "failed"]
    assert (
        "“Import it under this name”"
        in web.request("POST", "/import/chosen", form=source | {"skills": "other/jam"}).text
    )
    renamed = web.request("POST", "/import/chosen", form=source | {"skills": "other/jam", "name": "jelly"})
    assert renamed.headers["location"] == "/skills/jelly"
    assert [case["prompt"] for case in web.api("GET", "/skills/jam/versions/1")["cases"]] == [
        "Question 1",
        "Question 2",
    ]

    web.api("POST", "/skills/tea/versions", {"parent": 1, "instructions": f"{HOSTILE} Mine.", "note": HOSTILE})
    origin.commit({"tea/SKILL.md": page("tea", "Theirs.")})
    assert web.api("POST", "/skills/tea/sync")["outcome"] == "held"
    assert web.api("GET", "/skills/tea")["current"]["number"] == 2
    for path in ("", "/tea", *(f"/tea/{tab}" for tab in ("cases", "versions", "diff", "edit", "file?path=notes.md"))):
        shown = web.request("GET", f"/skills{path}")
        assert (shown.status, HOSTILE in shown.text, "&lt;script&gt;" in shown.text) == (200, False, True), path
    assert "not text" in web.request("GET", "/skills/tea/file?path=cup.png").text
    assert "+Theirs." in web.api("GET", "/skills/tea/diff?old=2&new=3")["files"][0]["patch"]
    web.api("POST", "/skills/tea/restore", {"version": 3, "parent": 1}, 409)
    assert web.api("POST", "/skills/tea/restore", {"version": 3, "parent": 2})["number"] == 4
    assert web.api("GET", "/skills/tea/versions/4")["instructions"] == "Theirs."
    web.api("DELETE", "/skills/tea")
    for path in ("/tea", "/tea/runs", "/jam/versions/9", "/jam/diff?old=9"):
        web.api("GET", f"/skills{path}", status=404)


def test_a_browser_can_name_no_path_command_or_variable(akit, server, web, origin, jam):
    origin.commit(JAM)
    mark = akit.folder / "ran"
    places = [str(origin.folder), f"file://{origin.folder}", "source", "./source", f"ext::sh -c touch% {mark}"]
    places += [f"--upload-pack=touch {mark}", f"ssh://-oProxyCommand=touch${{IFS}}{mark}/x", "${OPENAI_BASE_URL}"]
    for url in places:
        for path in ("/skills", "/skills/discover"):
            assert "not a Git URL" in web.api("POST", path, {"url": url}, 422)["detail"]
    web.api("POST", "/skills/discover", {"url": origin.url, "ref": f"--upload-pack=touch {mark}"}, 400)
    assert not mark.exists()

    web.api("POST", "/skills/source/estimate", MODEL, 404)  # a folder of the server's
    assert web.request("GET", "/skills/jam/file?path=../.assaykit/.gitignore").status == 404
    for model in ("local:source", f"local:{akit.folder}", "local/source", "source", "openai:${OPENAI_API_KEY}"):
        for field in ("model", "judge"):
            web.api("POST", "/skills/jam/estimate", MODEL | {field: model}, 422)
    for against in ("main", "source", "v1"):
        web.api("POST", "/skills/jam/estimate", MODEL | {"against": against}, 422)

    server.script = honest
    text = "file://source/SKILL.md ${OPENAI_API_KEY} os.environ/OPENAI_API_KEY {{env.OPENAI_API_KEY}}"
    web.api("POST", "/skills/jam/versions", {"parent": 1, "instructions": text})
    web.finished(web.api("POST", "/skills/jam/runs", MODEL | {"against": "alone"})["id"])
    assert [text in system_of(call) for call in server.calls if not call.is_judge] == [True, True]
    assert KEY not in repr([call.body for call in server.calls])


def test_of_edits_made_at_once_one_wins_and_the_others_keep_their_text(web, jam):
    def send(text, parent=1):
        return web.request("POST", "/skills/jam/edit", form={"parent": parent, "instructions": text})

    def kept(answer):
        return html.unescape(re.search(r"(?s)<textarea.*?>\n(.*)</textarea>", answer.text)[1])

    texts = [f"Edit {number} </textarea> \x1b & «é»\n\n  indented" for number in range(6)]
    with ThreadPoolExecutor(len(texts)) as pool:
        answers = dict(zip(texts, pool.map(send, texts), strict=True))
    (winner,) = [text for text, answer in answers.items() if answer.status == 303]
    del answers[winner]
    assert web.api("GET", "/skills/jam/versions/2")["instructions"] == winner
    for text, answer in answers.items():
        assert (answer.status, kept(answer)) == (409, text)
        assert "Save my text over v2" in answer.text
        assert winner[:6] in re.sub("<.*?>", "", answer.text)
    assert send(texts[0] + "!", 2).status == 303
    assert len(web.api("GET", "/skills/jam")["versions"]) == 3
    assert send(" \n", 3).status == 422
    web.api("DELETE", "/skills/jam")
    assert ((answer := send("Too late.", 3)).status, kept(answer)) == (404, "Too late.")


def test_a_run_is_estimated_then_made_as_asked_and_listed(akit, server, web, jam):
    server.script = honest
    asked = MODEL | {"judge": "openai:gpt-4o", "temperature": 0, "repeat": 2}
    quote = web.api("POST", "/skills/jam/estimate", asked)
    assert (quote["trials"], quote["calls"], server.calls) == (8, 16, [])
    assert quote["cost_usd"] > 0
    assert "add one on the Providers page" in web.api("POST", "/skills/jam/runs", {"model": "mistral:x"}, 422)["detail"]
    web.finished(first := web.api("POST", "/skills/jam/runs", asked)["id"])
    assert len(server.calls) == 16
    assert {(call.body["model"], call.body["temperature"]) for call in server.calls if not call.is_judge} == {
        ("gpt-4o-mini", 0)
    }
    assert {call.body["model"] for call in server.judge_calls} == {"gpt-4o"}

    web.api("POST", "/skills/jam/versions", {"parent": 1, "instructions": "End with the word marmalade_honey."})
    web.finished(second := web.api("POST", "/skills/jam/runs", MODEL | {"against": "v1"})["id"])
    write(akit.folder / "elsewhere", JAM)
    akit("skills", "run", "elsewhere", "-m", "gpt-4o-mini", status=1)  # another skill of the same name
    figures = ("id", "version", "baseline", "score", "lift", "earlier_run")
    assert [tuple(run[each] for each in figures) for run in web.api("GET", "/skills/jam/runs")] == [
        (second, "v2", "v1", 1, 0.5, first),
        (first, "v1", "no-skill", 0.5, 0.5, None),
    ]
    links = re.findall(r'href="(/compare\?[^"]*)"', web.request("GET", "/skills/jam/runs").text)
    assert [web.request("GET", link).status for link in links] == [200] * 2

    web.api("DELETE", "/skills/jam")
    akit("skills", "import", "source", status=0)
    assert web.api("GET", "/skills/jam/runs") == []  # this v1 is not the one that was run


LINES = st.lists(st.sampled_from(["", "a b", "a c", "-- x", "++ x", "@@ y", " z"]), max_size=3)


@given(LINES, LINES)
def test_a_shown_patch_holds_both_texts(old, new):
    patch = _patch(*("".join(f"{line}\n" for line in ["first", *each]).encode() for each in (old, new)), ("v1", "v2"))
    shown = list(lines_of(patch))
    for lines, other in ((old, "added"), (new, "removed")) if old != new else ():
        runs = ["".join(text for each, text in pieces if each != other) for kind, pieces in shown if kind != other]
        assert "\n".join(runs).split("\n") == ["first", *lines]


def test_a_runs_pass_rate_leaves_out_its_control(akit, server, web, jam):
    server.script = honest
    run = web.finished(web.api("POST", "/skills/jam/runs", MODEL)["id"])
    assert (run["counts"]["fail"], run["own_counts"]["fail"], run["pass_rate"]) == (3, 1, 0.5)
    shown = akit.show()
    assert all(run[key] == shown[key] for key in ("passed", "counts", "own_counts", "pass_rate"))
