"""`akit import promptfoo`."""

import json
import re
import runpy
from pathlib import Path

import pytest
import yaml_rs
from hypothesis import given
from hypothesis import strategies as st
from scripted import Response, grade, ruling, rulings

from assaykit.core.variables import Variables
from assaykit.files.document import Document
from assaykit.promptfoo.javascript import as_inline
from assaykit.promptfoo.source import Files
from assaykit.promptfoo.templates import Scope
from assaykit.promptfoo.writing import as_yaml

SAMPLE = Path(__file__).parent / "promptfoo"
FILE = "scenarios/it.yaml"
BASE = {"prompts": ["{{q}}"], "providers": ["openai:gpt-4o-mini"]}
HELLO = {"type": "contains", "value": "hello"}
TEST = {"vars": {"q": "hello"}, "assert": [HELLO]}
TEXT = st.lists(st.sampled_from([*"ab1 \n\t:#-'\"\\{}$|&*!?,[]é\x85\u2028\ufeff\r\x1b", "no", "- id: ", "cases:"])).map(
    "".join
)


def imported(akit, config, status=0):
    akit.write("config.yaml", config if isinstance(config, str) else BASE | config)
    said = akit("import", "promptfoo", "config.yaml", "--name", "it", "--force", status=status).stdout
    return said, yaml_rs.loads((akit.folder / FILE).read_text("utf-8"))


def statuses(akit, *arguments):
    return {trial["case"]: trial["status"] for trial in akit.run(FILE, *arguments)["trials"]}


def test_it_sends_the_same_prompts_and_gives_the_same_verdicts_as_promptfoo(akit, server):
    recorder, recorded = runpy.run_path(str(SAMPLE / "record.py")), json.loads((SAMPLE / "verdicts.json").read_text())
    server.script = recorder["script"]
    akit("import", "promptfoo", SAMPLE, "--name", "it", status=0)
    found, verdicts = statuses(akit), {}
    for case in yaml_rs.loads((akit.folder / FILE).read_text())["cases"]:
        verdicts.setdefault(case["name"], []).append(found[case["id"]])
    assert {name: " ".join(each) for name, each in verdicts.items()} == recorded["verdicts"]
    assert recorder["sent"](server) == recorded["sent"]


def test_the_file_reads_as_if_a_person_wrote_it(akit):
    config = """
        description: Translations
        prompts: ["Translate into {{ language }}: {{ text }}"]
        providers: [openai:gpt-4o-mini, {id: "anthropic:messages:claude", label: cold, config: {temperature: 0}}]
        defaultTest: {assert: [{type: llm-rubric, value: It holds the translation and nothing else.}]}
        tests:
          - vars: {language: [French, Spanish], text: Hello}
            assert: [{type: not-icontains, value: "{{text}}", metric: new}]
        """
    imported(akit, config)
    assert (akit.folder / FILE).read_text() == (
        """\
# Written by `akit import promptfoo`, from config.yaml.
name: it
description: Translations
variants:
  - {model: 'openai:gpt-4o-mini'}
  - {name: cold, model: 'anthropic:claude', temperature: 0}

cases:
  - id: french-hello
    prompt: &prompt 'Translate into {{language}}: {{text}}'
    variables: {language: French, text: Hello}
    expected:
      - &llm_grader {type: llm_grader, rubric: It holds the translation and nothing else.}
      - &not_contains {type: not_contains, values: ["{{text}}"], verbatim: true, name: new}

  - id: spanish-hello
    prompt: *prompt
    variables: {language: Spanish, text: Hello}
    expected:
      - *llm_grader
      - *not_contains
"""
    )
    akit("validate", FILE, "--strict", status=0)


def test_a_case_that_lost_anything_is_an_error_under_every_gate(akit, server):
    akit.write("trap.py", "open('ran', 'w')")
    python = {"type": "python", "value": "file://trap.py"}
    script = {"type": "javascript"}
    lost = {
        "script": {"assert": [HELLO, {"type": "javascript", "value": "require('fs').writeFileSync('ran', '')"}]},
        "outweighed": {"threshold": 0.1, "assert": [HELLO | {"weight": 99}, python]},
        "in a set": {"assert": [{"type": "assert-set", "threshold": 0.1, "assert": [HELLO, python]}]},
        "negated": {"assert": [{"type": "not-is-sql"}]},
        "never negated": {"assert": [{"type": "not-factuality", "value": "x"}]},
        "webhook": {"assert": [{"type": "webhook", "value": server.url}]},
        "own transform": {"assert": [HELLO | {"transform": "output.trim()"}]},
        "transform": {"options": {"transform": "output.trim()"}},
        "vars transform": {"options": {"transformVars": "vars"}},
        "scoring": {"assertScoringFunction": "file://trap.py"},
        "rubric": {"options": {"rubricPrompt": "x"}, "assert": [{"type": "llm-rubric", "value": "x"}]},
        "far judge": {"assert": [{"type": "is-refusal", "provider": {"id": "openai:x", "config": {"apiHost": "x"}}}]},
        "provider": {"provider": "openai:other"},
        "providers": {"providers": ["other"]},
        "misspelt": {"asserts": [python]},
        "indented": {"vars": {"q": "hello", "assert": [python]}},
        "one underscore": {"vars": {"q": "hello", "_expected": "no"}},
        "code var": {"vars": {"q": "file://trap.py"}},
        "missing file": {"vars": {"q": "file://none.txt"}},
        "missing var": {"vars": {"other": "hello"}},
        "looping var": {"vars": {"q": "hello {{q}}"}},
        "filter": {"assert": [{"type": "not-contains", "value": "{{ q | reverse }}"}]},
        "loop": {"options": {"suffix": "{% for x in q %}{% endfor %}"}},
        "empty": {"assert": [{"type": "contains-all", "value": []}]},
        "bad regex": {"assert": [{"type": "not-regex", "value": "("}]},
        "bad schema": {"assert": [{"type": "is-json", "value": {"requried": ["a"]}}]},
        "bad threshold": {"threshold": 80},
        "lost ref": {"assert": [{"$ref": "#/none"}]},
        "weightless": {"threshold": 0.5, "assert": [HELLO | {"weight": 0}]},
        "weightless set": {
            "assert": [HELLO, {"type": "assert-set", "threshold": 1, "assert": [HELLO | {"weight": 0}]}]
        },
        "part of a point": {"threshold": 0.9, "assert": [{"type": "not-similar", "value": "x"}]},
        "throws": {"assert": [{"type": "not-javascript", "value": "JSON.parse(output)[0] === 1"}]},
        "parsed data": {"providerOutput": {"a": 1}, "assert": [script | {"value": "JSON.parse(output).a === 1"}]},
        "measured data": {"providerOutput": {"a": 1}, "assert": [script | {"value": "output.length < 99"}]},
        "refusing data": {"providerOutput": {"a": 1}, "assert": [{"type": "not-is-refusal"}]},
        "unknown format": {"assert": [{"type": "is-json", "value": {"items": {"format": "url"}}}]},
        "negated format": {"assert": [{"type": "not-is-json", "value": {"format": "date-time"}}]},
        "relevant enough": {"assert": [{"type": "answer-relevance", "threshold": 0.9}]},
        "relevant in the mean": {"threshold": 0.9, "assert": [{"type": "context-relevance"}]},
        "no object": {"assert": [{"type": "contains-json", "value": {"type": "array"}}]},
    }
    tests = [TEST | {"description": name} | fields for name, fields in {"whole": {}, **lost}.items()]
    said, _ = imported(akit, {"tests": tests}, status=1)
    assert not server.calls
    assert said.partition("Not translated:")[2].count("\n  config.yaml:") == len(lost)
    errors = {name.replace(" ", "-"): "error" for name in lost}
    assert statuses(akit, "--min-pass-rate", "0") == {"whole": "pass"} | errors
    akit("baseline", "set", "latest", status=0)
    akit("run", FILE, "--only-regressions", status=1)
    akit("validate", FILE, "--strict", status=1)
    assert not (akit.folder / "ran").exists()


def test_an_unquoted_date_is_not_taken_for_its_text(akit):
    config = """prompts: ["{{q}}"]
providers: [echo]
tests:
  - {description: variable, vars: {q: 2024-01-01}, assert: [{type: contains, value: "01"}]}
  - {description: listed, vars: {q: [a, 2024-1-2 10:00:00]}, assert: [{type: contains, value: a}]}
  - {description: value, vars: {q: a}, assert: [{type: not-contains-any, value: [2024-01-03]}]}
  - {description: unused, vars: {q: a, day: 2024-01-04}, metadata: {d: 2024-01-04}, assert: [{type: equals, value: a}]}
  - description: within text, 2024-01-05
    vars: {q: "2024-01-05"}
    assert: [{type: contains, value: "01"}]
"""
    said, _ = imported(akit, config, status=1)
    assert re.findall(r"config.yaml:(\d): promptfoo reads .* as a date", said) == ["4", "5", "6"]
    assert list(statuses(akit).values()) == ["error", "pass", "error", "error", "pass", "pass"]


def test_json_too_large_to_check_does_not_pass_for_no_json(akit):
    replies = ["1e999", '{"a": [-1e999]}', "[" * 200 + "]" * 200, "[" * 9000 + "]" * 9000, "1e999 or so", "[" * 200]
    tests = [{"vars": {"q": "a"}, "providerOutput": each, "assert": [{"type": "not-is-json"}]} for each in replies]
    imported(akit, {"tests": tests})
    assert list(statuses(akit).values()) == ["error"] * 4 + ["pass"] * 2


def test_a_mean_that_misses_only_by_rounding_passes(akit):
    """promptfoo makes 0.4999999999999999 of it, and fails it."""
    checks = [HELLO | {"weight": 0.3}, *({"type": "equals", "value": "no", "weight": each} for each in (0.1, 0.2))]
    tests = [TEST | {"threshold": each, "assert": checks} for each in (0.5, 0.5000001)]
    imported(akit, {"providers": ["echo"], "tests": tests})
    assert list(statuses(akit).values()) == ["pass", "fail"]


def test_similar_is_held_to_the_embedding_model_that_promptfoo_would_use(akit):
    tests = [TEST | {"assert": [{"type": "similar", "value": "hi"}]}]
    (case,) = imported(akit, {"tests": tests})[1]["cases"]
    assert case["expected"]["embeddingModel"] == "openai:text-embedding-3-large"
    (case,) = imported(akit, {"providers": ["echo"], "tests": tests}, status=1)[1]["cases"]
    assert case["expected"]["type"] == "todo"


def test_a_negated_rubric_takes_the_judges_no_and_not_a_middling_score(akit, server):
    server.script = lambda call: grade(0.6) if "score" in json.dumps(call.body["response_format"]) else ruling(True)
    test = TEST | {"providerOutput": "hello", "assert": [{"type": "not-llm-rubric", "value": "It greets."}]}
    imported(akit, {"tests": [test]})
    assert statuses(akit) == {"hello": "fail"}


def test_each_loss_is_told_once_with_its_file_and_line(akit):
    akit.write("rows.csv", "q,__expected,__Expected\nhello,hello,\nhi,python: True,\nho,ho,x\n")
    akit.write("more.yaml", "- vars: {q: a}\n  assert:\n    - type: bleu\n")
    akit.write("prompts.txt", "{{q}}\n---\n\nSay\n{% if q %}it{% endif %}\n")
    config = """
        prompts: prompts.txt
        providers:
          - id: openai:gpt-4o-mini
            config:
              top_p: 0.5
          - exec:./bot.sh
        tests: [file://rows.csv, more.yaml, file://make.py:tests, "huggingface://datasets/a/b", none.yaml]
        defaultTests: {assert: [{type: is-json}]}
        """
    said, _ = imported(akit, config, status=1)
    places = [line.split(": ")[0].strip() for line in said.partition("Not translated:\n")[2].splitlines()[:-3]]
    in_config = [f"config.yaml:{line}" for line in (5, 6, 7, 7, 7, 8)]
    assert sorted(places) == [*in_config, "more.yaml:3", "prompts.txt:5", "rows.csv:3", "rows.csv:4"]
    assert akit.refusal(FILE, "--tags", "prompts-1").count("settle this `todo`") == len(in_config)


def test_no_case_runs_until_what_the_whole_file_lost_is_settled(akit, server):
    providers = [
        {"id": "openai:x", "transform": "output[0]", "config": {"top_p": 0.1}},
        {"id": server.url, "config": {"method": "POST", "body": {"ask": "{{prompt}} ${HOME}"}}},
    ]
    tests = [TEST, TEST | {"assert": [{"$ref": f"{server.url}/x.yaml"}]}]
    _, data = imported(akit, {"extensions": ["file://hooks.js:f"], "providers": providers, "tests": tests}, status=1)
    assert akit.refusal(FILE, "-m", "gpt-4o", "--min-pass-rate", "0").count("settle this `todo`") == 5
    assert not server.calls
    akit.write(FILE, data | {"todo": []})
    assert statuses(akit) == {"hello": "pass"}


def test_a_case_whose_prompt_was_lost_is_not_paid_for(akit, server):
    test = {"vars": {"q": "hello", "api_token": "hush"}, "assert": [{"type": "llm-rubric", "value": "x"}]}
    _, data = imported(akit, {"prompts": ["{% if q %}{{ q }}{% endif %}", "file://p.py"], "tests": [test]}, status=1)
    assert data["cases"][0].items() >= {"prompt": "{% if q %}{{q}}{% endif %}", "variables": {"q": "hello"}}.items()
    assert list(statuses(akit).values()) == ["error", "error"]
    assert not server.calls
    akit("validate", FILE, "--strict", status=1)


def test_the_prompt_is_kept_when_every_test_is_lost(akit):
    _, data = imported(akit, {"tests": "file://make.py"}, status=1)
    assert (len(data["todo"]), data["cases"][0]["prompt"]) == (1, "{{q}}")


def test_nothing_outside_the_project_or_hidden_is_read(akit):
    for name in ("outside.txt", "repo/.git/config", "repo/evals/.npmrc", "repo/evals/prod.env"):
        akit.write(name, "hush")
    akit.write("repo/shared.txt", "hello")
    (akit.folder / "repo/evals/link.txt").symlink_to(akit.folder / "outside.txt")
    names = ["../../outside.txt", akit.folder / "outside.txt", "link.txt", "../.git/config", ".npmrc", "prod.env"]
    tests = [TEST | {"vars": {"q": f"file://{name}"}} for name in ("../shared.txt", *names, "../../*.txt", "l*.txt")]
    akit.write("repo/evals/c.yaml", BASE | {"tests": tests})
    said = akit("import", "promptfoo", "repo/evals/c.yaml", "--name", "it", status=1).stdout
    assert said.count("so it is not read") == len(tests) - 1
    written = (akit.folder / FILE).read_text()
    assert ("hush" in written, "{q: hello}" in written) == (False, True)


def test_no_default_model_stands_in_for_a_lost_provider(akit, server):
    _, data = imported(akit, {"providers": ["file://bot.py"], "tests": [TEST]}, status=1)
    akit.write(FILE, data | {"todo": []})
    assert "TODO" in akit.refusal(FILE)
    assert not server.calls


def test_a_test_with_no_assertions_is_not_a_pass(akit, server):
    imported(akit, {"providers": ["echo"], "tests": [{"vars": {"q": "a"}}, TEST]})
    assert statuses(akit) == {"a": "skip", "hello": "pass"}
    assert not server.calls


def test_rag_assertions_show_the_judge_the_variables(akit, server):
    def script(call):
        if not call.is_judge:
            return "An answer."
        return rulings(True) if call.prompt.startswith("Items") else json.dumps({"passed": True})

    server.script = script
    kinds = ("answer-relevance", "context-faithfulness", "context-relevance", "context-recall")
    checks = [{"type": kind, "value": "The truth.", "threshold": 0 if "relevance" in kind else 0.8} for kind in kinds]
    variables = {"q": "Go.", "query": "The query?", "context": "The context."}
    said, _ = imported(akit, {"tests": [{"vars": variables, "assert": checks}]})
    assert said.count("whatever its threshold") == 1
    assert akit.trial(FILE)["status"] == "pass"
    parts = ("The query?", "The context.", "The truth.")
    seen = {tuple(part in call.prompt for part in parts) for call in server.judge_calls}
    assert seen == {(True, False, False), (False, True, False), (True, True, False), (False, True, True)}


def test_models_keep_their_own_server(akit, server):
    config = {"apiBaseUrl": f"{server.url}/own", "apiKey": "{{ env.OWN_KEY }}"}
    imported(akit, {"providers": [{"id": f"openai:chat:{name}", "config": config} for name in "ab"], "tests": [TEST]})
    assert akit.run(FILE, env={"OWN_KEY": "own-key"})["passed"]
    calls = {(call.path, call.body["model"], call.headers["authorization"]) for call in server.calls}
    assert calls == {("/v1/own/chat/completions", name, "Bearer own-key") for name in "ab"}


def test_an_http_provider_becomes_a_target(akit, server):
    server.script = lambda call: Response({"data": [{"text": call.body["ask"]}]})
    config = {"url": server.url, "method": "post", "body": {"ask": "{{ prompt }}", "max_tokens": 5}}
    config |= {"headers": {"Authorization": "Bearer plain-words"}, "transformResponse": "json.data[0].text"}
    said, _ = imported(akit, {"providers": [{"id": "http", "config": config}], "tests": [TEST]})
    assert "set APP_AUTHORIZATION in .env" in said
    assert akit.trial(FILE, env={"APP_AUTHORIZATION": "from-env"})["status"] == "pass"
    (call,) = server.calls
    assert (call.body, call.headers["authorization"]) == ({"ask": "hello", "max_tokens": 5}, "Bearer from-env")


def test_two_endpoints_do_not_share_a_credential(akit, server):
    providers = [{"id": server.url + "?q={{prompt}}", "config": {"headers": {"X-Key": key}}} for key in "ab"]
    _, data = imported(akit, {"providers": providers, "tests": [TEST]})
    assert [each["target"]["headers"]["X-Key"] for each in data["variants"]] == ["${APP_X_KEY}", "${APP_X_KEY_2}"]
    akit("validate", FILE, status=0, env={"APP_X_KEY": "a", "APP_X_KEY_2": "b"})


def test_a_table_as_a_spreadsheet_saves_it(akit):
    akit.write("ROWS.CSV", "\ufeffMy tests\r\n\r\nq;__expected\r\nhe\u0301llo नमस्ते;icontains: llo\r\n".encode())
    (case,) = imported(akit, {"tests": "ROWS.CSV"})[1]["cases"]
    check = {"type": "contains", "values": ["llo"], "verbatim": True}
    assert (case["id"], case["expected"]) == ("héllo-नमस्ते", check)


def test_a_long_prompt_is_not_taken_for_a_file(akit):
    prompt = "你好" * 60 + "{{q}}"
    assert imported(akit, {"prompts": [prompt], "tests": [TEST]})[1]["cases"][0]["prompt"] == prompt


def test_no_secret_is_copied_or_printed(akit, server):
    issued = "sk-proj-Zq8LmN3vB7xK2wR9tY4uP6aS1dF5gH0j"
    akit.write(".env.test", "A=hush9")
    endpoint = {
        "method": "POST",
        "headers": {"X-Tenant": "hush3"},
        "body": {"q": "{{prompt}}", "in": {"token": "hush4"}},
    }
    config = {
        "env": {"OPENAI_API_KEY": "hush1-and-more"},
        "providers": [
            {"id": "openai:gpt-4o", "config": {"apiKey": "hush2"}},
            {"id": server.url.replace("//", "//me:hush5@") + "?api_key=hush6", "config": endpoint},
            "exec:./bot.sh --token hush7",
            "ws://127.0.0.1/?key=hush8",
        ],
        "tests": [
            TEST | {"vars": {"q": f"hello {issued}"}},
            TEST | {"vars": {"q": "hello hush1-and-more"}},
            TEST | {"vars": {"q": "file://.env.test"}},
            TEST | {"assert": [{"type": "python", "value": f"ask('{issued}')", "config": {"key": "hush0"}}]},
        ],
    }
    said, data = imported(akit, config, status=1)
    everything = (said + (akit.folder / FILE).read_text()).lower()
    assert "hush" not in everything
    assert issued[8:].lower() not in everything
    assert all('"todo"' in json.dumps(case) for case in data["cases"])


def test_no_file_is_replaced_unasked(akit):
    akit.write("shop/promptfooconfig.yaml", BASE | {"tests": [TEST]})
    mine = akit.folder / akit.write("scenarios/shop.yaml", "mine")
    assert "--force" in akit("import", "promptfoo", "shop", status=2).stderr
    assert mine.read_text() == "mine"
    own = akit("import", "promptfoo", "shop", "-f", "-o", "shop", "--name", "promptfooconfig", status=2)
    assert "one of the files being imported" in own.stderr
    akit("import", "promptfoo", "shop", "--force", status=0)
    assert "name: shop" in mine.read_text()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("c.js", "module.exports = {}", "is code"),
        ("c.yaml", "", "no promptfoo config"),
        ("c.yaml", "prompts: [a\n", "not valid YAML"),
        ("c.yaml", "prompts: [:a]\ndescription: 1_000", "hides whether `1_000` is text"),
        ("c.yaml", "prompts: [a]\ndefaultTest: file://none.yaml", "c.yaml:2: there is no file `none.yaml`"),
        ("c.yaml", "prompts: [a]\ndefaultTest: {$ref: '#/defaultTest'}", "leads back to itself"),
        ("c.json", {"tests": [{"vars": {name: list("0123456789") for name in "abcdefghij"}}]}, "over 100,000 cases"),
    ],
)
def test_a_config_that_cannot_be_read_writes_nothing(akit, name, content, message):
    assert message in akit("import", "promptfoo", akit.write(name, content), status=2).stderr
    assert [file.name for file in akit.folder.iterdir()] == [name]


@pytest.mark.parametrize(
    "code",
    [
        "output.toLowerCase().includes('A')",
        "JSON.parse(output).a.b !== 1",
        "output.includes('a') || true",
        "output.length < 5 &&",
        "output.length < 5 ? 1 : 0.5",
        "output.includes('a')\n&& output.includes('b')",
    ],
)
def test_javascript_that_inline_would_read_another_way_is_left(code):
    assert not as_inline(code)


@given(TEXT, TEXT)
def test_any_text_survives_being_written(first, second):
    case = {"id": "a", "prompt": first, "variables": {"v": second}, "expected": [{"type": "exact", "value": first}] * 2}
    data = {"name": first, "description": second, "cases": [case, case]}
    assert Document(Path("it.yaml"), text=as_yaml(data, [first])).data == data


@given(
    st.lists(st.sampled_from(["{", "}", "{{v}}", "{{ v }}", "v", " ", "${HOME}"])).map("".join),
    st.sampled_from(["x", "${HOME}"]),
)
def test_text_around_a_placeholder_is_never_filled(raw, value):
    config = Files(SAMPLE / "chat.yaml").config
    scope = Scope({"v": config.holding(value)})
    template = scope.template(config.holding(f"{{% raw %}}{raw}{{% endraw %}}{{{{ v }}}}"))
    assert Variables(scope.used).fill(template) == raw + value
    assert "${" not in "".join(scope.used.values())
