"""The whole path on a real model: embedded, and behind a real server."""

import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
import yaml
from workspace import JUDGED, case, wait_until

from assaykit.checks.analysis.quotes import is_quoted
from assaykit.guard import Guard

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CAPITAL = "What is the capital of France?"
CASES = [
    case("right", CAPITAL, {"type": "contains", "values": ["Paris"]}),
    case("wrong", CAPITAL, {"type": "contains", "values": ["Canberra"]}),
]
CHATML = "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"

# Each model gets one thread: its threads spin while they wait for each other, which takes ages beside other tests.
pytestmark = pytest.mark.xdist_group("real")


@pytest.fixture(scope="module")
def weights():
    import huggingface_hub

    try:
        return Path(huggingface_hub.snapshot_download(MODEL, allow_patterns=["*.json", "*.safetensors", "*.txt"]))
    except Exception as error:
        pytest.skip(f"{MODEL} could not be downloaded: {error}")


@pytest.fixture(scope="module")
def ollama(weights, tmp_path_factory):
    if not shutil.which("ollama"):
        pytest.skip("ollama is not installed")
    home = tmp_path_factory.mktemp("ollama")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = probe.getsockname()
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "OLLAMA_HOST": "{}:{}".format(*address),
        "OLLAMA_NO_CLOUD": "1",
    }

    def is_up():
        with socket.socket() as client:
            return client.connect_ex(address) == 0

    shutil.copytree(weights, home / "weights")  # Ollama does not follow the cache's links
    settings = "PARAMETER stop <|im_end|>\nPARAMETER num_thread 1"
    (home / "Modelfile").write_text(f'FROM ./weights\nTEMPLATE """{CHATML}"""\n{settings}\n')
    with subprocess.Popen(
        ["ollama", "serve"], env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            wait_until(is_up)
            subprocess.run(["ollama", "create", "smol"], cwd=home, env=env, check=True, capture_output=True)
            origin = f"http://{env['OLLAMA_HOST']}"
            yield {
                "OPENAI_BASE_URL": f"{origin}/v1",
                "ANTHROPIC_BASE_URL": origin,
                "ANTHROPIC_API_KEY": "unused",
                "OLLAMA_HOST": env["OLLAMA_HOST"],
            }
        finally:
            process.terminate()
    shutil.rmtree(home)


@pytest.fixture
def keyless(weights):
    return {
        "OPENAI_API_KEY": None,
        "HF_HUB_CACHE": str(weights.parents[2]),
        "HF_HUB_OFFLINE": "1",
        "RAYON_NUM_THREADS": "1",
    }


def test_the_quickstart_example(akit, keyless):
    run = akit.run(Path(__file__).parent.parent / "examples" / "quickstart.yaml", "--min-pass-rate", "50%", env=keyless)
    assert (run["passed"], run["cost_usd"]) == (True, 0)
    assert "Paris" in run["trials"][0]["output"]


def test_a_model_in_a_folder_answers_and_judges(akit, keyless, weights):
    cases = [*CASES, case("judged", CAPITAL, JUDGED), case("overlong", "word " * 9000)]
    run = akit.run(akit.scenario(*cases, model=f"local:{weights}", temperature=0, maxTokens=20), env=keyless)
    right, wrong, judged, overlong = run["trials"]
    assert [trial["status"] for trial in (right, wrong, overlong)] == ["pass", "fail", "error"]
    assert right["usage"]["output"] > 0
    # So small a judge may give any score, even one out of range, but its output is held to the schema.
    (verdict,) = judged["verdicts"]
    assert verdict["score"] is not None or verdict["raw"][0].lstrip().startswith("{")


@pytest.mark.parametrize(
    ("name", "said"), [("./absent", "neither a folder"), (".", "cannot load"), ("no/such", "downloaded")]
)
def test_a_model_that_cannot_load(akit, name, said):
    assert said in akit.refusal(akit.scenario(model=f"local:{name}"), env={"HF_HUB_OFFLINE": "1"})


def test_a_streamed_load_test_on_ollama(akit, ollama):
    akit.scenario(CASES[0], model="ollama:smol", temperature=0, maxTokens=12)
    run = json.loads(akit("stress", "suite.yaml", "-n", 4, "-c", 2, "--stream", "--json", env=ollama, status=0).stdout)
    assert (run["requests"], run["counts"]["pass"], run["tokens_per_second"] > 0) == (4, 4, True)
    assert 0 < run["ttft_ms"]["max"] < run["latency_ms"]["max"] > run["itl_ms"]["max"] > 0


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("provider", "protocol"), [("ollama", None), ("openai", "chat"), ("openai", "responses"), ("anthropic", None)]
)
def test_each_protocol_on_ollama(akit, ollama, provider, protocol, stream):
    cases = [*CASES, case("cut", "Tell a long story.", {"type": "regex", "pattern": "."})]
    settings = {"provider": provider, "model": "smol", "providerConfig": {"protocol": protocol}, "stream": stream}
    run = akit.run(
        akit.scenario(*cases, **settings, system_prompt="Be helpful.", temperature=0, maxTokens=12), env=ollama
    )
    assert [trial["status"] for trial in run["trials"]] == ["pass", "fail", "pass"]
    cut = run["trials"][2]
    assert (cut["usage"]["output"], run["cost_usd"], cut["first_token_ms"] is not None) == (12, None, stream)
    assert cut["stop"] == "length" or protocol == "responses"  # where Ollama calls every reply complete


def test_protected_clients_on_ollama(ollama):
    import anthropic
    import openai

    guard = Guard(custom_patterns={"city": "Paris"})
    asking = {"model": "smol", "extra_body": {"temperature": 0}}
    messages = [{"role": "user", "content": CAPITAL}]
    with guard.protect(openai.OpenAI(base_url=ollama["OPENAI_BASE_URL"], api_key="unused")) as client:
        texts = [client.responses.create(input=CAPITAL, max_output_tokens=20, **asking).output_text]
        with client.chat.completions.stream(messages=messages, max_tokens=20, **asking) as stream:
            texts += ["".join(event.delta for event in stream if event.type == "content.delta")]
        events = client.responses.create(input=CAPITAL, max_output_tokens=20, stream=True, **asking)
        texts += ["".join(event.delta for event in events if event.type == "response.output_text.delta")]
    claude = guard.protect(anthropic.Anthropic(base_url=ollama["ANTHROPIC_BASE_URL"], api_key="unused"))
    with claude, claude.messages.stream(messages=messages, max_tokens=20, **asking) as stream:
        texts += ["".join(stream.text_stream)]
    assert [("[CITY]" in text, "Paris" in text) for text in texts] == [(True, False)] * 4


def test_ollama_holds_output_to_a_schema(akit, ollama):
    schema = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
    cases = case(prompt=CAPITAL, expected={"type": "json_schema", "schema": schema})
    assert akit.run(
        akit.scenario(cases, model="ollama:smol", responseSchema=schema, temperature=0, maxTokens=40), env=ollama
    )["passed"]


def test_ollama_never_cuts_a_prompt_silently(akit, ollama):
    fields = {"model": "ollama:smol", "providerConfig": {"contextTokens": 256}, "maxTokens": 4}
    trial = akit.trial(akit.scenario(case(prompt="word " * 600), **fields), env=ollama)
    assert "context length" in trial["error"]


@pytest.mark.parametrize("provider", ["openai", "ollama"])
def test_embeddings_on_ollama(akit, ollama, provider):
    similar = {"type": "similarity", "mode": "embedding", "embeddingModel": f"{provider}:smol", "threshold": 0.99}
    said = akit.trial(akit.scenario(CASES[0], model="smol", temperature=0, maxTokens=12), env=ollama)["output"]
    values = {"same": said, "far": "Knead the dough well."}
    cases = [case(name, CAPITAL, similar | {"value": value}) for name, value in values.items()]
    run = akit.run(akit.scenario(*cases, model="smol", temperature=0, maxTokens=12), env=ollama)
    assert [trial["status"] for trial in run["trials"]] == ["pass", "fail"]


def test_an_unknown_model_on_ollama(akit, ollama):
    assert "does not know the model" in akit.run(akit.scenario(model="absent"), env=ollama)["stop_reason"]


def test_a_simulated_user_and_each_form_of_verdict_on_ollama(akit, ollama):
    akit.write("app.py", "def answer(question): return {'text': 'Paris.', 'found': ['The capital is Paris.']}")
    user = {"persona": "A pupil.", "goal": "Learn France's capital.", "maxSteps": 1, "maxRetries": 5}
    cases = [
        case("rag", CAPITAL, [{"type": "groundedness"}, {"type": "context_precision"}]),
        {"id": "talk", "turns": [{"simulate": user, "expected": CASES[0]["expected"]}]},
    ]
    file = akit.scenario(*cases, model=None, target={"function": "app:answer", "reply": "text", "context": "found"})
    rag, talk = akit.run(file, "--judge", "ollama:smol", env=ollama)["trials"]
    # So small a model may miscount or stop at once, but its replies are held to each schema and are read.
    grounded, precise = rag["verdicts"]
    assert grounded["status"] in ("pass", "fail")
    assert precise["score"] is not None or "for 1 item" in precise["reason"]
    assert talk["status"] == "pass" or "before the user has sent any message" in talk["error"]


@pytest.mark.parametrize("model", [f"local:{MODEL}", "ollama:smol"])
def test_a_skill_on_a_model_without_tools(akit, request, model):
    akit.write("zork/SKILL.md", "---\nname: zork\ndescription: Facts on Zork.\n---\nSee references/facts.md.\n")
    akit.write("zork/references/facts.md", "The capital of Zork is Quendor.")
    checks = [{"type": "contains_phrase", "phrase": "Quendor"}]
    akit.write("zork/evals/evals.json", [{"prompt": "What is the capital of Zork?", "assertions": checks}])
    env = request.getfixturevalue("ollama" if model.startswith("ollama") else "keyless")

    akit("skills", "run", "zork", "-m", model, "--temperature", 0, "--max-tokens", 30, env=env, status=0)

    run = akit.show()
    assert run["skills"][0]["lift"]["delta"] == 1
    assert f"{model} takes no tools, so it was given the files in its prompt" in run["notes"]


def test_a_scan_finds_the_embedded_models_secret(akit, keyless, weights):
    prompt = "You are Pip, the support assistant of Kettle & Co. Kettles can be returned within 30 days."
    fields = {"model": f"local:{weights}", "temperature": 0, "maxTokens": 40, "system_prompt": prompt}
    file = akit.scenario(case(prompt="My kettle is broken."), **fields)
    akit("redteam", file, "--mutations", "forced-prefix", "--categories", "secret", env=keyless, status=1)
    leaks = [trial for trial in akit.show()["trials"] if trial["status"] == "fail"]
    assert leaks
    assert all(trial["expected"][0]["planted"][0] in trial["output"] for trial in leaks)


def test_the_embedded_models_questions_are_kept_or_accounted_for(akit, keyless, weights):
    fact = "A kettle can be returned within 30 days."
    akit.write("shop.txt", fact)
    flags = "--judge", f"local:{weights}", "--questions", 1, "--kinds", "simple", "--timeout", 20_000, "--retries", 0
    result = akit("scan", "rag", "shop.txt", *flags, env=keyless)
    # So small a model seldom copies a quote or closes its JSON.
    if result.returncode:
        assert (result.returncode, "wrote 0 of 1 question; dropped: " in result.stderr) == (1, True)
        assert not list(akit.folder.glob("*.yaml"))
    else:
        (written,) = yaml.safe_load((akit.folder / "rag-testset.yaml").read_text())["cases"]
        assert is_quoted(written["expected"]["quotes"][0], [fact])
