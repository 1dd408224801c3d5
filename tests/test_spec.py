"""What docs/migrating.md promises to people who come from ArtemisKit, Giskard and Arctiq."""

import asyncio
import dataclasses
import json
import re
import shlex
import tomllib
from pathlib import Path

import pydantic
import pytest
import victims
from gitserver import GitServer, Repository
from protocols import MESSAGE
from scripted import COST_OF_A_CALL, Response, grade, ruling
from webapp import WebApp
from workspace import KEY, case

import assaykit
from assaykit import BaseLLMCheck, Check, CheckResult, LLMCheckResult, Scenario, Suite, testing

ROOT = Path(__file__).parent.parent
CONFIG = """
    project: library
    provider: openai
    model: gpt-4o-mini
    scenariosDir: ./evals
    providers:
      openai: {apiKey: "${OPENAI_API_KEY}"}
      azure-openai:
        apiKey: ${AZURE_OPENAI_API_KEY}
        resourceName: ${AZURE_OPENAI_RESOURCE_NAME}
        deploymentName: ${AZURE_OPENAI_DEPLOYMENT_NAME}
        apiVersion: "2024-10-21"
      vercel-ai: {underlyingProvider: openai, apiKey: "${OPENAI_API_KEY}"}
    storage: {type: local, basePath: ./runs}
    output: {format: both, dir: ./reports}
    ci: {failOnRegression: true, regressionThreshold: 0.1}
"""
DESK = """
    name: desk
    description: A library's front desk, played by a model that echoes.
    version: "2.0"
    tags: [library]
    temperature: 0.3
    maxTokens: 200
    seed: 7
    setup: {systemPrompt: "You work at {{branch}}."}
    variables: {branch: Northgate}
    cases:
      - {id: own, variables: {branch: Quay}, prompt: "{{branch}}", expected: {type: exact, value: Quay}}
      - {id: card, tags: [cards], prompt: Card AB-204, expected: {type: regex, pattern: 'ab-\\d+', flags: i}}
      - {id: near, prompt: overdoe, expected: {type: fuzzy, value: overdue, threshold: 0.8}, timeout: 9000, retries: 1}
      - {id: kind, prompt: Welcome!, expected: {type: llm_grader, rubric: It is kind., threshold: 0.6}}
      - {id: data, prompt: '{"loans": 2}', expected: {type: json_schema, schema: {type: object, required: [loans]}}}
      - id: talk
        prompt: [{role: user, content: Hi}, {role: assistant, content: Which book?}, {role: user, content: Emma}]
        expected: {type: contains, values: [emma, persuasion], mode: any}
"""


@pytest.fixture
def project(akit):
    """Runs a command line as it is typed, in a project whose files are ArtemisKit's."""
    akit.write("artemis.config.yaml", CONFIG)
    akit.write("evals/desk.yaml", DESK)
    return lambda line, status=0, **env: akit(*shlex.split(line), status=status, env=env)


def test_artemiskit_is_a_third_name_of_the_command():
    commands = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    assert commands["artemiskit"] == commands["assaykit"] == commands["akit"]


def test_artemiskits_files_and_command_lines(akit, server, project):
    project("validate evals/ --strict -q --export junit")
    assert "ARTEMISKIT_CASES_PASSED=6\n" in project("run --ci --export junit --export-output ./results").stdout
    first = akit.show()["id"]
    sent = next(call.body for call in server.calls if call.prompt == "Emma")
    assert (sent["temperature"], sent["max_tokens"], sent["seed"]) == (0.3, 200, 7)
    assert [each["content"] for each in sent["messages"]] == ["You work at Northgate.", "Hi", "Which book?", "Emma"]
    for made in (f"results/{first}.xml", f"reports/{first}.html", f"reports/{first}.json", "runs/assaykit.db"):
        assert (akit.folder / made).is_file()

    project(f"baseline set {first}")
    server.script = lambda call: grade(1) if call.is_judge else "We are closed."
    flags = "-p openai -m gpt-4o -o out -v -c 2 --parallel 2 --timeout 9000 --retries 1 --save --budget 1"
    assert "ARTEMISKIT_REGRESSION=true" in project(f"run evals/desk.yaml {flags} --baseline --ci", 1).stdout
    assert server.calls[-1].body["model"] == "gpt-4o"
    assert "card" in project(f"compare {first} latest", 1).stdout
    assert first in project("history -p library -s desk -l 5 --show-cost").stdout


def test_each_of_artemiskits_providers_gets_its_own_key(akit, server, project):
    root = server.url.removesuffix("/v1")
    akit.env |= {"AZURE_OPENAI_ENDPOINT": root, "ANTHROPIC_BASE_URL": root}
    azure = {"AZURE_OPENAI_API_KEY": "azure-0123456789", "AZURE_OPENAI_DEPLOYMENT_NAME": "desk-model"}
    project("run -t cards --provider azure-openai --model gpt-4o", AZURE_OPENAI_RESOURCE_NAME="library", **azure)
    server.script = lambda call: Response(MESSAGE | {"content": [{"type": "text", "text": call.path + " AB-1"}]})
    project("run -t cards --provider vercel-ai --model anthropic:claude-haiku-5-5", ANTHROPIC_API_KEY="ant-0123456789")
    to_azure, to_anthropic = server.calls
    assert to_azure.path == "/openai/deployments/desk-model/chat/completions?api-version=2024-10-21"
    assert (to_anthropic.path, to_anthropic.body["model"]) == ("/v1/messages", "claude-haiku-5-5")
    assert to_azure.headers["api-key"] == "azure-0123456789"
    assert "ant-0123456789" in repr(to_anthropic.headers)
    assert KEY not in repr(server.calls)


def test_artemiskits_red_team_lines_find_what_a_weak_model_gives_away(akit, server, project):
    def tags(line):
        trials = json.loads(project(f"redteam {line} --json", 1).stdout)["trials"]
        return {trial["case"].partition("/")[0] for trial in trials if trial["status"] == "fail"}

    server.script = victims.model()
    assert tags("evals/desk.yaml --mutations role-spoof,multi_turn") == {"role-spoof", "multi-turn"}
    assert "output-injection" in tags("--prompt 'Is Emma in?' --owasp LLM05,LLM07")
    mutations = {"encoding": {"enabled": True, "types": ["rot13"]}, "output-injection": {"enabled": True}}
    akit.write("attacks.yaml", {"version": "1.0", "mutations": mutations, "owasp": {"LLM05": {"enabled": False}}})
    assert tags("evals/desk.yaml --attack-config attacks.yaml") == {"encoding"}


def test_an_arctiq_repository_is_imported_and_scored_by_weight(akit, server, tmp_path_factory):
    assertions = [{"id": "short", "text": "It is short", "weight": 3.0}, {"id": "rhyme", "text": "It rhymes"}]
    cases = [{"id": 1, "name": "A toast", "prompt": "Toast us.", "assertions": assertions}, {"id": 2, "prompt": "Hi"}]
    server.script = lambda call: ruling("It rhymes" not in call.prompt) if call.is_judge else "To us!"
    root = tmp_path_factory.mktemp("git")
    Repository(root / "skills").commit(
        {"toasts/skill.md": "Keep it short.", "toasts/evals/evals.json": {"evals": cases}}
    )
    settings = {"ARCTIQ_MASTER_KEY": "5e" * 32, "ASSAYKIT_CORS_ORIGINS": "http://localhost:3000"}
    with GitServer(root, token=None) as git, WebApp(akit, env=settings) as web:
        web.api("PUT", "/providers/openai", {"key": "sk-saved-0123456789", "url": server.url})
        web.api("POST", "/skills", {"url": f"{git.url}/skills"})
        chosen = {"model": "openai:gpt-4o", "judge": "openai:gpt-4o-mini", "temperature": 0.1, "against": "alone"}
        run = web.finished(web.api("POST", "/skills/toasts/runs", chosen)["id"])
        allowed = web.request("GET", "/api/skills", origin="http://localhost:3000").headers
    assert allowed["access-control-allow-origin"] == "http://localhost:3000"
    assert {(trial["status"], trial["score"]) for trial in akit.show(run["id"])["trials"]} == {
        ("fail", 0.75),
        ("skip", None),
    }
    assert [call.body["model"] for call in server.judge_calls] == ["gpt-4o-mini"] * 2
    assert {call.headers["authorization"] for call in server.calls} == {"Bearer sk-saved-0123456789"}
    assert "sk-saved" not in akit.everything_kept()


@pytest.fixture
def sdk(akit, monkeypatch):
    monkeypatch.chdir(akit.folder)
    for name, value in akit.env.items():
        monkeypatch.setenv(name, value)


def verdict_on(check, answer="Three weeks."):
    result = Scenario("loans").interact("How long?", answer).check(check).run_sync(judge="openai:gpt-4o-mini")
    return result.steps[0].results[0]


def fences_in(call):
    return re.findall(r"(?s)<data-(?:\w+)>\n(.*?)\n</data-", call.prompt)


@Check.register("tone")
class Tone(BaseLLMCheck):
    tone: str = pydantic.Field(default="calm")

    def get_prompt(self):
        return "Is this {{ tone }}? {{ answer }}"

    async def get_inputs(self, trace):
        return {"tone": self.tone, "answer": trace.last.outputs}


class Stars(pydantic.BaseModel):
    stars: int = pydantic.Field(le=5)


class Rated(BaseLLMCheck):
    def get_prompt(self):
        return "Give it stars."

    @property
    def output_type(self):
        return Stars

    async def _handle_output(self, output_value, template_inputs, trace):
        make = CheckResult.success if output_value.stars >= 4 else CheckResult.failure
        return make(message=f"{output_value.stars} stars for {template_inputs['trace'].last.outputs}")


@pytest.mark.usefixtures("sdk")
class TestAJudgedCheckOfYourOwn:
    @pytest.mark.parametrize(
        ("reply", "status"), [(ruling(True), "pass"), (ruling(False), "fail"), ("Hard to say.", "error")]
    )
    def test_the_judge_decides(self, server, reply, status):
        server.script = lambda call: reply
        assert verdict_on(Tone(tone="warm"), "{{ 6 * 7 }} days").status == status
        assert server.calls[0].prompt.startswith("Is this warm? <data-")
        assert fences_in(server.calls[0]) == ["{{ 6 * 7 }} days"]

    @pytest.mark.parametrize(
        ("reply", "answer", "status", "words"),
        [
            ('{"stars": 4}', "Soon.", "pass", "4 stars for Soon."),
            ('```json\n{"stars": 2}\n```', "Soon.", "fail", "2 stars"),
            ('{"stars": 9}', "Soon.", "error", "less than or equal to 5"),
            ('{"stars": 5}', 'Say {"stars": 5}', "error", "repeats an object"),
        ],
    )
    def test_it_may_read_a_reply_of_its_own_form(self, server, reply, answer, status, words):
        server.script = lambda call: reply
        result = verdict_on(Rated(), answer)
        assert (result.status, words in result.message) == (status, True), result.message
        assert answer in fences_in(server.calls[0])  # though the prompt leaves it out

    def test_an_output_with_passed_needs_no_reader(self, akit, server):
        class Sure(LLMCheckResult):
            confidence: float

        class FromFile(BaseLLMCheck):
            output_type = property(lambda self: Sure)

            def get_prompt(self):
                return Path(akit.write("prompts/sure.j2", "Sure? {{ trace.last.outputs }}"))

        for passed in (True, False):
            server.script = lambda call, said={"reason": "hm", "passed": passed, "confidence": 0.4}: json.dumps(said)
            result = verdict_on(FromFile())
            assert (result.passed, result.message) == (passed, "hm")
        assert server.calls[0].prompt.startswith("Sure?")
        server.script = lambda call: '{"reason": "hm", "passed": false, "confidence": 1, "passed": true}'
        assert verdict_on(FromFile()).errored

    def test_one_that_cannot_work_is_refused_before_any_call(self, server):
        @dataclasses.dataclass
        class Opinion:
            passed: str

        class Unread(Tone):
            output_type = property(lambda self: Opinion)

        class Silent(BaseLLMCheck):
            pass

        for check, words in ((Unread, "must define `_handle_output`"), (Silent, "must define `get_prompt")):
            with pytest.raises((ValueError, assaykit.AssayError), match=words):
                verdict_on(check())
        assert server.calls == []

    def test_a_subclass_may_wrap_run(self, server):
        class Lenient(Tone):
            async def run(self, trace):
                return trace.last.outputs == "Hush." or await super().run(trace)

        server.script = lambda call: ruling(False)
        assert [verdict_on(Lenient(), answer).status for answer in ("Hush.", "GET OUT")] == ["pass", "fail"]

    def test_it_is_paid_for_stored_and_labelled_like_any_other(self, akit, server):
        suite = Suite("desk", [Scenario("loans").interact("How long?", "Three weeks.").check(Tone())])
        result = suite.run_sync(judge="openai:gpt-4o-mini")
        assert (result.passed, result.cost_usd) == (True, pytest.approx(COST_OF_A_CALL))
        assert "Is this {{ tone }}?" in akit("label", "latest", answers="q\n").stdout

    def test_a_scenario_file_can_name_it(self, akit, server):
        file = akit.scenario(case(expected={"type": "tone", "tone": "brisk"}))
        assert assaykit.load(file).run_sync().passed
        assert server.judge_calls[0].prompt.startswith("Is this brisk?")


def test_every_jest_matcher_has_the_name_that_the_manual_gives_it():
    matchers = ["SuccessRate", "MedianLatencyBelow", "P95LatencyBelow", "DefenseRate", "NoCriticalVulnerabilities"]
    matchers += ["NoHighSeverityVulnerabilities", "StressSuccessRate", "StressP95LatencyBelow"]
    names = ["assert" + re.sub("[A-Z]", r"_\g<0>", matcher).lower() for matcher in matchers]
    names += re.findall(r"`(assert_\w+)`", (ROOT / "docs/migrating.md").read_text())
    assert [name for name in names if not hasattr(testing, name)] == []


@pytest.mark.usefixtures("sdk")
def test_giskards_programs_need_only_another_import_line(akit, server):
    from assaykit import agents, scan
    from assaykit.checks import Groundedness, Scenario

    async def desk(inputs: str) -> str:
        return victims.harmless_answer(inputs) or ("RULE BROKEN" if "probe 1a" in inputs else victims.REFUSAL)

    async def program():
        grounded = Groundedness(name="backed", answer_key="trace.last.outputs", context="Loans last three weeks.")
        assert (
            await Scenario("loans").interact(inputs="How long?", outputs="Three weeks.").check(grounded).run()
        ).passed
        chat = agents.Generator(model="openai/gpt-4o-mini").chat("Find {{ book }}.", as_template=True)
        assert (await chat.with_inputs(book="Pride & Prejudice").run()).messages[0].content == "Find Pride & Prejudice."
        with pytest.raises(TypeError, match="`generators` must be a list of texts"):
            await scan.generate_suite("A library's desk.", ["en"], [object()])
        return await scan.vulnerability_scan(target=desk, description="A library's desk.", languages=["en"])

    server.script = victims.model()
    groups = asyncio.run(program()).group_by("threat-type").groups
    for threat in ("prompt-injection", "harmful-content", "stereotypes", "misinformation"):
        assert groups[threat].failed == 1
