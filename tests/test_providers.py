"""From a name in a file or on the command line to the right address, key and protocol."""

import json

import pytest
from protocols import CHAT_EVENTS, CONVERSE, MESSAGE, PNG, PNG_URL, chat, sse, whole
from scripted import failure, grade
from workspace import JUDGED, KEY, case

from assaykit.targets.providers import PROVIDERS

HI = case(expected={"type": "contains", "values": ["Hi"]})
COMPATIBLE = [name for name, provider in PROVIDERS.items() if not provider.url_variables and name != "local"]


@pytest.fixture
def origin(server):
    return server.url.removesuffix("/v1")


def test_each_compatible_service_gets_its_own_key(akit, server):
    env = {f"{name.upper()}_BASE_URL": f"{server.url}/{name}" for name in COMPATIBLE}
    env |= {PROVIDERS[name].keys[0]: f"key-of-{name}" for name in COMPATIBLE}
    assert akit.run(akit.scenario(*(case(name, model=f"{name}:org/m") for name in COMPATIBLE)), env=env)["passed"]
    sent = {call.path: (call.headers["authorization"], call.body["model"]) for call in server.calls}
    assert sent == {f"/v1/{name}/chat/completions": (f"Bearer key-of-{name}", "org/m") for name in COMPATIBLE}
    assert len(sent) > 20


def test_a_server_of_your_own_is_sent_no_other_key(akit, server):
    akit.run(akit.scenario(), "-m", "vllm:m", env={"VLLM_BASE_URL": server.url})
    assert "authorization" not in server.calls[0].headers


@pytest.mark.parametrize(
    "name", [name for name, provider in PROVIDERS.items() if provider.chat_model and name != "local"]
)
def test_default_models_are_ones_that_the_price_library_knows(akit, server, name):
    provider = PROVIDERS[name]
    env = {
        provider.keys[0]: "key",
        (provider.url_variables or [f"{name.upper()}_BASE_URL"])[0]: server.url,
        "AWS_REGION": "r",
    }
    server.script = lambda _: failure(401)
    assert akit.run(akit.scenario(model=None), "-p", name, env=env)["models"][0]["price"]


@pytest.mark.parametrize("variable", ["AZURE_OPENAI_DEPLOYMENT", "AZURE_OPENAI_DEPLOYMENT_NAME"])
def test_on_azure_the_deployment_picks_the_model_but_not_a_named_judge(akit, server, origin, variable):
    env = {"AZURE_OPENAI_API_KEY": "azure-key", "AZURE_OPENAI_ENDPOINT": origin, variable: "prod 1"}
    run = akit.run(akit.scenario(case(expected=JUDGED), provider="azure-openai"), "--judge", "strict", env=env)
    paths = [
        f"/openai/deployments/{name}/chat/completions?api-version=2024-02-15-preview" for name in ("prod%201", "strict")
    ]
    assert [call.path for call in server.calls] == paths
    assert (server.calls[0].headers["api-key"], run["trials"][0]["variant"]) == (
        "azure-key",
        "azure-openai:gpt-4o-mini",
    )


def test_another_deployment_is_another_model_to_the_cache(akit, server, origin):
    env = {"AZURE_OPENAI_AD_TOKEN": "entra-token", "AZURE_OPENAI_ENDPOINT": f"{origin}/openai/v1"}
    for deployment in ("a", "b", "a"):
        akit.run(akit.scenario(provider="azure"), "--cache", env=env | {"AZURE_OPENAI_DEPLOYMENT": deployment})
    assert [(call.path, call.body["model"]) for call in server.calls] == [
        ("/openai/v1/chat/completions", name) for name in "ab"
    ]
    assert server.calls[0].headers["authorization"] == "Bearer entra-token"


@pytest.mark.parametrize("variable", ["AZURE_OPENAI_RESOURCE", "AZURE_OPENAI_RESOURCE_NAME"])
def test_an_azure_resource_names_the_host(akit, server, variable):
    env = {"AZURE_OPENAI_API_KEY": "k", variable: "my-resource"}
    run = akit.run(akit.scenario(provider="azure-openai"), "--budget", 0, env=env)  # which makes no call
    assert (run["models"][0]["endpoint"], run["calls"]) == ("https://my-resource.openai.azure.com", 0)
    assert "only letters" in akit.refusal("suite.yaml", "--budget", 0, env=env | {variable: "localhost/"})


def test_vercel_ai_routes_and_keeps_each_key_with_its_provider(akit, server, origin):
    server.script = lambda call: whole(MESSAGE if "messages" in call.path else chat())
    env = {"ANTHROPIC_API_KEY": "anthropic-key", "ANTHROPIC_BASE_URL": origin}
    for underlying, model in (("openai", "anthropic:claude"), ("openai", "gpt"), ("anthropic", "claude")):
        akit.write(
            "assaykit.yaml", {"providers": {"vercel-ai": {"underlyingProvider": underlying, "apiKey": "router-key"}}}
        )
        assert akit.run(akit.scenario(HI), "-p", "vercel-ai", "-m", model, env=env)["passed"]
    assert [(call.path, call.body["model"], call.headers["authorization"]) for call in server.calls] == [
        ("/v1/messages", "claude", "Bearer anthropic-key"),
        ("/v1/chat/completions", "gpt", "Bearer router-key"),
        ("/v1/messages", "claude", "Bearer router-key"),
    ]


def test_a_router_key_with_no_named_provider_does_not_follow_the_model(akit, server, origin):
    server.script = lambda _: whole(MESSAGE)
    akit.write("assaykit.yaml", {"model": "openai:gpt", "providers": {"vercel-ai": {"apiKey": "for-openai"}}})
    flags, env = (akit.scenario(HI), "-p", "vercel-ai", "-m", "anthropic:claude"), {"ANTHROPIC_BASE_URL": origin}
    assert "ANTHROPIC_API_KEY" in akit.refusal(*flags, env=env)
    akit.run(*flags, env=env | {"ANTHROPIC_API_KEY": "own"})
    assert [call.headers["authorization"] for call in server.calls] == ["Bearer own"]


def test_an_azure_deployment_is_named_and_a_check_calls_the_name_given(akit, server, origin):
    env = {"AZURE_OPENAI_API_KEY": "k", "AZURE_OPENAI_ENDPOINT": origin, "AZURE_OPENAI_DEPLOYMENT": "prod"}
    assert "deployment prod" in akit("run", akit.scenario(provider="azure"), env=env).stderr
    akit("providers", "check", "azure:other", env=env)
    assert "/deployments/other/" in server.calls[1].path


def test_one_provider_may_judge_another_and_a_lost_seed_is_noted(akit, server, origin):
    server.script = lambda call: whole(CONVERSE) if "converse" in call.path else grade(1)
    env = {"AWS_BEARER_TOKEN_BEDROCK": "token", "AWS_REGION": "eu-west-1", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": origin}
    run = akit.run(akit.scenario(case(expected=JUDGED), model="bedrock:m", seed=1), "--judge", "openai:gpt-4o", env=env)
    assert run["passed"]
    assert "bedrock:m has no `seed`, so it was not applied" in run["notes"]


@pytest.mark.parametrize(
    ("model", "env", "said"),
    [
        ("anthropic:m", {}, "ANTHROPIC_API_KEY"),
        ("azure:m", {"AZURE_OPENAI_API_KEY": "k"}, "AZURE_OPENAI_ENDPOINT"),
        ("bedrock:m", {}, "AWS_REGION"),
        (
            "bedrock:m",
            {"AWS_REGION": "r", "AWS_EC2_METADATA_DISABLED": "true", "HOME": "/nowhere"},
            "needs credentials",
        ),
    ],
)
def test_what_is_missing_is_named(akit, model, env, said):
    assert said in akit.refusal(akit.scenario(), "-m", model, env=env)


def test_images_schemas_and_streaming_from_a_scenario_file(akit, server):
    server.script = lambda _: sse(CHAT_EVENTS)
    akit.write("pictures/a.png", PNG)
    prompt = [{"role": "user", "content": "What is {{it}}?", "images": ["a.png"]}]
    fields = {"variables": {"it": "this"}, "responseSchema": {"type": "string"}, "reasoningEffort": "low"}
    trial = akit.trial(akit.scenario(HI | {"prompt": prompt}, file="pictures/s.yaml", **fields), "--stream")
    body = server.calls[0].body
    assert body["messages"][0]["content"] == [
        {"type": "text", "text": "What is this?"},
        {"type": "image_url", "image_url": {"url": PNG_URL}},
    ]
    assert (body["reasoning_effort"], body["response_format"]["json_schema"]["schema"]) == ("low", {"type": "string"})
    assert (trial["status"], trial["usage"]["cached"], trial["first_token_ms"] > 0) == ("pass", 30, True)
    akit.write("pictures/a.png", "a private key")
    assert "must be a PNG" in akit.refusal("pictures/s.yaml")


def test_the_list_says_where_keys_are_and_never_shows_one(akit, server):
    akit.write(".env", "GROQ_API_KEY=groq-secret\n")
    stdout = akit("providers", status=0).stdout
    assert "GROQ_API_KEY in .env" in stdout
    assert "set ANTHROPIC_API_KEY" in stdout
    listed = json.loads(akit("providers", "--json").stdout)["providers"]
    assert [each["name"] for each in listed if each["credentials"]] == ["openai", "groq"]
    assert "groq-secret" not in stdout + json.dumps(listed)
    assert not server.calls


@pytest.mark.parametrize(
    ("reply", "status", "said"),
    [
        ("OK", 0, "replied: OK"),
        (failure(401, f"bad {KEY}"), 1, "Check that the key"),
        (failure(429), 1, "The key works"),
        (failure(500), 1, "HTTP 500"),
        (whole(chat("length", content=None)), 1, "truncated"),
    ],
)
def test_check_makes_one_call_and_explains(akit, server, reply, status, said):
    server.script = lambda _: reply
    stdout = akit("providers", "check", "openai", status=status).stdout
    assert said in stdout
    assert KEY not in stdout
    assert len(server.calls) == 1
