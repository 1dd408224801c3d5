import pytest
from scripted import Server
from workspace import KEY, case


@pytest.mark.parametrize(
    ("flag", "in_case", "in_file", "config", "sent", "source"),
    [
        ("flag", "case", "file", {"model": "config"}, "flag", "the command line"),
        (None, "case", "file", {"model": "config"}, "case", "a case in suite.yaml"),
        (None, None, "file", {"model": "config"}, "file", "suite.yaml"),
        (None, None, None, {"model": "config"}, "config", "artemis.config.yaml"),
        (None, None, None, {"providers": {"openai": {"defaultModel": "own"}}}, "own", "artemis.config.yaml"),
        (None, None, None, {}, "gpt-6-luna", "default"),
    ],
)
def test_model_precedence(akit, server, flag, in_case, in_file, config, sent, source):
    akit.write("artemis.config.yaml", config)
    run = akit.run(akit.scenario(case(model=in_case), model=in_file), *(["-m", flag] if flag else []))
    assert server.calls[0].body["model"] == sent
    assert {"name": "target.model", "value": sent, "source": source, "scope": "suite"} in run["config"]


@pytest.mark.parametrize(
    ("flags", "sent"),
    [
        (["-m", "openai:x"], "x"),
        (["-m", "openai/x"], "x"),
        (["-m", "llama3:8b"], "llama3:8b"),
        (["-p", "openai", "-m", "mistral:7b"], "mistral:7b"),
        (["-p", "openai", "-m", "openai/gpt-oss"], "openai/gpt-oss"),
    ],
)
def test_model_names(akit, server, flags, sent):
    akit.run(akit.scenario(), *flags)
    assert server.calls[0].body["model"] == sent


def test_a_cases_provider_is_never_replaced(akit, server):
    file = akit.scenario(case("a"), case("b", provider="azure-openai"))
    assert "AZURE_OPENAI_API_KEY" in akit.refusal(file)
    assert not server.calls
    assert akit.run(file, "-p", "openai")["passed"]


def test_provider_settings_stay_with_their_provider(akit, server):
    akit.run(akit.scenario(provider="azure-openai", providerConfig={"apiKey": "meant-for-azure"}), "-p", "openai")
    assert server.calls[0].headers["authorization"] == f"Bearer {KEY}"


def test_scenario_settings_beat_the_config_which_beats_the_environment(akit, server):
    with Server() as other:
        akit.write(
            "assaykit.yaml", {"providers": {"openai": {"baseUrl": other.url, "apiKey": "config", "organization": "o"}}}
        )
        akit.run(
            akit.scenario(providerConfig={"apiKey": "${OWN}", "timeout": "${WAIT:-5000}"}), env={"OWN": "scenario"}
        )
    assert not server.calls
    assert other.calls[0].headers.items() >= {"authorization": "Bearer scenario", "openai-organization": "o"}.items()


def test_a_missing_key_names_the_variable_and_the_local_model(akit):
    akit.write("assaykit.yaml", "providers: {openai: {apiKey: '${OPENAI_API_KEY}'}}")
    message = akit.refusal(akit.scenario(), env={"OPENAI_API_KEY": None})
    assert "OPENAI_API_KEY" in message
    assert "local:" in message


@pytest.mark.parametrize(
    "fields",
    [
        {"model": "${GONE}"},
        {"provider": "${GONE}"},
        {"providerConfig": {"baseUrl": "${GONE}/v1"}},
        {"providerConfig": {"apiKey": "${GONE}"}},
    ],
)
def test_an_unset_variable_never_picks_another_model_host_or_key(akit, server, fields):
    akit("validate", akit.scenario(**fields), status=0)
    assert "needs GONE" in akit.refusal("suite.yaml")
    assert not server.calls


def test_dotenv_fills_only_what_is_unset(akit, server):
    akit.write(".env", b'\xef\xbb\xbfexport OPENAI_API_KEY = "from-dotenv" # note\r\n\r\n')
    run = akit.run(akit.scenario(), env={"OPENAI_API_KEY": None})
    akit.run(akit.scenario())
    assert [call.headers["authorization"] for call in server.calls] == ["Bearer from-dotenv", f"Bearer {KEY}"]
    assert "OPENAI_API_KEY in .env" in [setting["source"] for setting in run["config"]]


def test_a_broken_dotenv_names_the_line_but_not_its_text(akit):
    akit.write(".env", "A=1\n\nKEY: 'private\n")
    message = akit.refusal(akit.scenario())
    assert ".env:3" in message
    assert "private" not in message


def test_the_project_is_found_from_a_subfolder(akit):
    akit.write("assaykit.yaml", "project: shop\nscenariosDir: evals\nstorage: {basePath: kept}\noutput: {dir: out}\n")
    akit.scenario(file="evals/a.yaml")
    run = akit.run(cwd=akit.folder / "evals")
    assert run["project"] == "shop"
    assert akit.show()["id"] == run["id"]
    assert (akit.folder / "kept" / ".gitignore").exists()
    assert (akit.folder / "out" / f"{run['id']}.json").exists()


def test_a_named_config_must_exist(akit):
    assert "absent.yaml does not exist" in akit.refusal(akit.scenario(), "--config", "absent.yaml")


def test_init_makes_a_project_that_runs_and_keeps_what_is_there(akit, server):
    akit.write(".env", "OTHER=1")
    akit("init", "-i", answers="my: shop\n\n", status=0)
    akit("validate", "--strict", status=0)
    server.script = lambda _: "Hello, Paris."
    run = akit.run()
    assert (run["passed"], run["project"]) == (True, "my: shop")
    akit.write("scenarios/example.yaml", "mine")
    akit("init", "-y", status=0)
    assert (akit.folder / "scenarios/example.yaml").read_text() == "mine"
    akit("init", "--force", status=0)
    assert (akit.folder / "scenarios/example.yaml").read_text() != "mine"
    assert (akit.folder / ".env").read_text() == "OTHER=1\nOPENAI_API_KEY=\n"
    assert (akit.folder / ".gitignore").read_text() == ".env\n"


def test_interactive_run(akit, server):
    akit.scenario(file="scenarios/a.yaml")
    akit.scenario(case("x", tags=["t"]), case("y"), file="scenarios/b.yaml")
    trial = akit.trial("-i", answers="2\nchosen\nt\n")
    assert (trial["suite"], trial["case"], trial["variant"]) == ("b", "x", "openai:chosen")
    assert "leave out --interactive" in akit.refusal("-i")


@pytest.mark.parametrize(
    "flags",
    [
        ["-c", "0"],
        ["--budget", "nan"],
        ["--min-pass-rate", "101"],
        ["--repeat", "x"],
        ["-m", ""],
        ["--tags", ""],
        ["--tags", "suite.yaml"],
        ["--nope"],
    ],
)
def test_bad_flags(akit, flags):
    assert flags[0] in akit.refusal(akit.scenario(), *flags)


def test_version_and_help(akit):
    assert akit("--version", status=0).stdout.startswith("assaykit 0.")
    assert "did you mean `validate`?" in akit("validat", status=2).stderr
    for command in ("run", "validate", "show", "providers", "init", "schema"):
        assert "example:" in akit(command, "--help", status=0).stdout
