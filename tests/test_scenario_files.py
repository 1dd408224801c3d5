import json
from xml.etree import ElementTree

import jsonschema_rs
import pytest
from workspace import HELLO, case

OPENING = "name: s\ndescription: d\ncases:\n  - id: a\n    prompt: hello\n"
CLEAN = OPENING + "    expected: {type: contains, values: [hello]}\n"


def findings(akit, *arguments, status):
    (result,) = json.loads(akit("validate", *arguments, "--json", status=status).stdout)["results"]
    return result["errors"] + result["warnings"]


def test_every_field_reaches_the_request(akit, server):
    tool = {"name": "find", "description": "Looks up.", "parameters": {"type": "object"}}
    turns = [
        {"role": "user", "content": "I am {{who}}"},
        {"role": "assistant", "content": "Hi"},
        {"role": "user", "content": "hello"},
    ]
    file = akit.scenario(
        case(prompt=turns, variables={"who": "Bo"}, model="special", metadata={"ticket": 7}, tags=["b"]),
        temperature=0,
        maxTokens=9,
        seed=0,
        tags=["a"],
        variables={"who": "Al", "shop": "Acme"},
        setup={"systemPrompt": "Serve {{shop}}", "functions": [tool]},
        teardown={"cleanup": True},
    )
    trial = akit.trial(file)
    assert server.calls[0].body == {
        "model": "special",
        "messages": [{"role": "system", "content": "Serve Acme"}, {"role": "user", "content": "I am Bo"}, *turns[1:]],
        "temperature": 0,
        "max_tokens": 9,
        "seed": 0,
        "tools": [{"type": "function", "function": tool}],
    }
    assert (trial["tags"], trial["metadata"]) == (["a", "b"], {"ticket": 7})


def test_the_other_spelling_of_the_system_prompt(akit, server):
    akit.run(akit.scenario(system_prompt="Be brief"))
    assert server.calls[0].body["messages"][0] == {"role": "system", "content": "Be brief"}


@pytest.mark.parametrize(
    "typed", ["42", "1.10", "007", "1e3", "0x1F", "1_000", "+1", "-0", "True", "false", "no", "2027-01-02"]
)
def test_unquoted_values_are_taken_as_typed(akit, server, typed):
    file = akit.write(
        "s.yaml",
        f"""
        name: s
        base: &base
          variables: {{v: {typed}}}
        cases:
          - <<: *base
            id: {typed}
            prompt: "{{{{v}}}}"
            expected:
              type: exact
              value: {typed}  # a comment
        """,
    )
    trial = akit.trial(file)
    assert (server.prompts, trial["case"], trial["status"]) == ([typed], typed, "pass")


def test_merge_keys(akit, server):
    file = akit.write(
        "s.yaml",
        """
        name: s
        description: d
        first: &first {prompt: first, tags: [x]}
        second: &second {prompt: second, expected: {type: exact, value: first}}
        cases:
          - {<<: [*first, *second], id: a}
          - {prompt: own, <<: *second, id: b}
        """,
    )
    assert [trial["output"] for trial in akit.run(file)["trials"]] == ["first", "own"]
    assert findings(akit, file, "--strict", status=0) == []


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(),
        f"---\n{CLEAN}---\n",
        CLEAN + "    tags:\n    description:\n    timeout: '5000'\n",
        CLEAN.replace("contains,", "Contains, mode: ANY,"),
        CLEAN.replace("prompt: hello", "prompt: hello ! there !x"),
        CLEAN.replace("prompt: hello", "prompt: |\n      hello order #12\n      - !x"),
        CLEAN.replace("prompt: hello", "prompt: '{{a-b}} {{ a-b }}'") + "variables: {a-b: hello}\n",
    ],
)
def test_untidy_files_give_the_same_result(akit, content):
    assert akit.run(akit.write("s.yaml", content))["counts"]["pass"] == 1


def test_values_are_data_in_every_check(akit, server):
    value = "a.b {# {% {{other}} \" ' \\ /) || length > 0 || ( $& ${HOME}x"
    expected = [
        {"type": "exact", "value": "{{v}}"},
        {"type": "regex", "pattern": "^{{v}}$", "flags": "u"},
        {
            "type": "inline",
            "expression": "response == '{{v}}' && response == {{v}} && response.match(/^{{v}}$/) && length > {{n}}",
        },
    ]
    cases = [case("same", "{{v}}", expected), case("differs", "axb", expected)]
    trials = akit.run(akit.scenario(*cases, variables={"v": value, "other": "no", "n": 5}), env={"HOME": "~"})["trials"]
    assert trials[0]["output"] == value.replace("${HOME}", "~")
    assert [[verdict["status"] for verdict in trial["verdicts"]] for trial in trials] == [["pass"] * 3, ["fail"] * 3]


def test_the_environment_expands_in_variables_but_not_in_prompts(akit, server):
    variables = {"a": "${SET}", "b": "${UNSET:-else}", "c": "${UNSET}"}
    result = akit(
        "run", akit.scenario(case(prompt="${SET} {{a}} {{b}} {{c}} {{free}}"), variables=variables), env={"SET": "yes"}
    )
    assert server.prompts == ["${SET} yes else ${UNSET} {{free}}"]
    assert "UNSET" in result.stderr
    assert "`{{free}}` is not defined" in result.stderr


@pytest.mark.parametrize(
    ("content", "line", "said"),
    [
        (OPENING + "    expectd: {type: exact, value: a}\n", 6, "did you mean `expected`?"),
        (OPENING, 4, "needs `expected`"),
        (OPENING + "    expected: []\n", 6, "is empty"),
        (OPENING + "    expected: {type: contains, values: []}\n", 6, "is empty"),
        (OPENING + "    expected: {type: contains, values: hello}\n", 6, "must be a list"),
        (OPENING + "    expected: {type: contain, values: [a]}\n", 6, "did you mean `contains`?"),
        (OPENING + "    expected: {values: [a]}\n", 6, "needs a `type`"),
        (OPENING + "    expected:\n      type: exact\n      value: a\n      colour: red\n", 9, "unknown key `colour`"),
        (OPENING + "    expected:\n      type: exact\n      value: null\n", 8, "quote it"),
        (OPENING + "    expected:\n      type: exact\n      value: {{x}}\n", 8, "quote it"),
        (OPENING + "    expected: {type: fuzzy, value: a, threshold: 80}\n", 6, "at most 1"),
        (OPENING + "    expected: {type: fuzzy, value: a, threshold: .nan}\n", 6, "at most 1"),
        (OPENING + "    expected:\n      - type: regex\n        pattern: '('\n", 8, "not a valid JavaScript regex"),
        (OPENING + "    expected: {type: regex, pattern: a, flags: x}\n", 6, "flags"),
        (OPENING + '    expected: {type: regex, pattern: "\\bword"}\n', 6, "single quotes"),
        (OPENING + "    expected: {type: inline, expression: process.exit(1)}\n", 6, "found `process` at column 1"),
        (
            OPENING + "    expected:\n      type: inline\n      expression: !response.includes('a') && length > 1\n",
            8,
            "quote",
        ),
        (OPENING + "    expected: {type: json_schema, schema: {requried: [a]}}\n", 6, "did you mean `required`?"),
        (OPENING + "    expected: {type: json_schema, schema: {type: strng}}\n", 6, "not a usable JSON Schema"),
        (
            OPENING + "    expected: {type: not_contains, values: ['{{secrt}}']}\nvariables: {secret: a}\n",
            6,
            "`secret`",
        ),
        (OPENING + "    expected: {type: not_contains, values: ['{{s}}']}\nvariables: {s: '${UNSET}'}\n", 6, "UNSET"),
        (OPENING + "    expected: {type: contains, values: ['{{s}}']}\nvariables: {s: ''}\n", 6, "every answer"),
        (OPENING + "    expected: {type: not_contains, values: ['{{ s }}']}\nvariables: {s: a}\n", 6, "no spaces"),
        (OPENING + "    expected: {type: not_contains, values: ['{{secret}}']}\n", 6, "not defined"),
        (OPENING + "    expected: {type: json_schema, schema: {city: {type: string}}}\n", 6, "under `properties`"),
        (OPENING + "    expected:\n      type: exact\n      value: order #12\n", 8, "starts a comment"),
        (CLEAN + "    threshold: 0.9\n", 7, "indent it"),
        (CLEAN + "redaction: {enabled: true, patterns: [phone_number]}\n", 7, "unknown pattern"),
        (CLEAN + "    tags:\n      - a\n        b\n", 9, "would join the list item above; start it with `- `"),
        (CLEAN + "    tags:\n    - http://a\n\n      - b\n", 10, "would join the list item above"),
        (CLEAN + "    id: two\n", 7, "start a new item with `- `"),
        (CLEAN + "    prompt: again\n", 7, "`prompt` appears twice"),
        (CLEAN + "  - {id: a, prompt: p, expected: {type: exact, value: a}}\n", 7, "the id `a` is taken"),
        (CLEAN + "max_tokens: 5\n", 7, "did you mean `maxTokens`?"),
        (CLEAN + "provider: opnai\n", 7, "did you mean `openai`?"),
        (CLEAN + "redaction: {enabled: true, patterns: [emial]}\n", 7, "did you mean `email`?"),
        (CLEAN + "    metadata: {a: {{b}}}\n", 7, "quote it"),
        (CLEAN + "\ttags: []\n", 7, "not valid YAML"),
        (CLEAN.replace("name: ", "name:\xa0"), 1, "no-break space"),
        (f"```yaml\n{CLEAN}```", 1, "Markdown fence"),
        (CLEAN + "---\n" + CLEAN, 1, "several"),
        (CLEAN + "\0  - id: lost\n", 7, "NUL"),
        (CLEAN.encode("utf-16"), 1, "UTF-8"),
        ("name: s\ncases: []\n", 2, "is empty"),
        ("", 1, "must be a mapping"),
        pytest.param("- " * 100_000 + "a", 1, "too deep", id="deep"),
        pytest.param(
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
            11,
            "alias",
            id="bomb",
        ),
    ],
)
def test_a_fault_is_reported_with_its_line_before_any_call(akit, server, content, line, said):
    message = akit.refusal(akit.write("s.yaml", content))
    assert f"s.yaml:{line}: " in message
    assert said in message
    assert not server.calls


def test_validate_reports_every_fault_of_every_file(akit):
    akit.write(
        "bad.yaml", OPENING + "    expected: {type: exakt}\n  - id: b\n    promt: x\n    expected: {type: exact}\n"
    )
    akit.scenario(case("a"), case("b"), file="good.yaml")
    document = json.loads(akit("validate", ".", "--json", "--export", "junit", status=1).stdout)
    assert document["summary"] == {"total": 2, "passed": 1, "failed": 1, "withWarnings": 0}
    assert [error["line"] for error in document["results"][0]["errors"]] == [6, 8, 9]
    assert document["results"][1] == {"file": "good.yaml", "valid": True, "errors": [], "warnings": [], "cases": 2}
    (export,) = (akit.folder / "artemis-exports").iterdir()
    assert ElementTree.parse(export).getroot().get("failures") == "1"
    assert "good.yaml" not in akit("validate", ".", "--quiet").stdout


def test_validate_warnings_fail_only_when_strict(akit):
    file = akit.scenario(case(criteria="old", owner="me"), description=None)
    assert {each["rule"] for each in findings(akit, file, status=0)} == {
        "missing-description",
        "deprecated-field",
        "unknown-key",
    }
    akit("validate", file, "--strict", status=1)


@pytest.mark.parametrize("values", ["[1,000]", "[“secret”]", '["secret\\n"]'])
def test_validate_warns_of_values_that_yaml_reads_otherwise(akit, values):
    file = akit.write("s.yaml", OPENING + f"    expected: {{type: not_contains, values: {values}}}\n")
    assert [each["rule"] for each in findings(akit, file, status=0)] == ["weak-check"]


def test_validate_refuses_an_undefined_variable(akit):
    assert findings(akit, akit.scenario(case(prompt="{{who}}")), status=1)[0]["rule"] == "undefined-variable"


def test_validate_runs_no_code(akit):
    akit.write("mine.py", "open('ran', 'w')\n")
    akit("validate", akit.scenario(case(expected={"type": "custom", "evaluator": "mine:f"})), status=0)
    akit("validate", akit.scenario(case(expected={"type": "custom", "evaluator": "absent:f"})), status=1)
    assert not (akit.folder / "ran").exists()


def test_validate_knows_a_config_and_an_empty_folder(akit):
    akit("validate", ".", status=2)
    assert findings(akit, akit.write("team.yaml", "providers:\n  openai: {baseURL: x}\n"), status=1)[0]["line"] == 2


def test_files_folders_and_globs_make_one_run(akit):
    for file in ("d/top.yaml", "d/deep/er.YML", "d/.hidden/no.yaml", "extra [1].yaml"):
        akit.scenario(file=file)
    akit.write("d/artemis.config.yaml", "project: p\n")
    suites = lambda *paths: [trial["suite"] for trial in akit.run(*paths)["trials"]]  # noqa: E731
    assert suites("d", "-v", "extra [1].yaml", "d/top.yaml") == ["er", "top", "extra [1]"]
    assert suites("d/**/*.yaml") == ["top"]
    assert "does not exist" in akit.refusal("d", "absent.yaml")
    akit.scenario(file="e/plain.json")
    akit.write("e/router.config.yaml", CLEAN)
    assert suites("e", "e/*.json") == ["s", "plain"]


def test_two_files_cannot_hold_the_same_case(akit):
    assert "also named" in akit.refusal(
        akit.scenario(file="a.yaml", name="same"), akit.scenario(file="b.yaml", name="same")
    )


def test_tags(akit):
    files = (
        akit.scenario(case("a", tags=["x"]), case("b"), file="1.yaml"),
        akit.scenario(case("c"), file="2.yaml", tags=["y"]),
    )
    for tags in (["x", "y"], ["x,y"]):
        assert [trial["case"] for trial in akit.run(*files, "-t", *tags)["trials"]] == ["a", "c"]
    assert "the tags are x, y" in akit.refusal(*files, "--tags", "z")


def test_blocks_for_other_commands_are_named(akit):
    result = akit("run", akit.scenario(thresholds={"p95_latency_ms": 5}, stress={"rampUp": True}), status=0)
    assert "`thresholds` not applied: they are for `akit stress`" in result.stderr


def test_the_editor_schema_agrees_with_the_reader(akit):
    validator = jsonschema_rs.validator_for(json.loads(akit("schema", status=0).stdout))
    good = {"name": "s", "variables": {"n": 1}, "cases": [case(expected=[HELLO])]}
    assert validator.is_valid(good)
    assert not validator.is_valid(good | {"cases": [case(expected=HELLO | {"mod": "any"})]})
    assert not validator.is_valid(good | {"cases": []})
    assert "scenariosDir" in json.loads(akit("schema", "config").stdout)["properties"]
