"""What all commands have in common: their flags, help, errors, progress and exit statuses."""

import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict

import pytest
from workspace import case

from assaykit.cli.completion import every_command
from assaykit.cli.flags import SHARED
from assaykit.cli.main import dispatch
from assaykit.cli.parsing import Parser

COMMANDS = every_command()
PARSERS = {" ".join(words): each for words, each in COMMANDS.items() if isinstance(each, Parser)}
EXCEPTIONS = {
    ("--json", "compare"): "ArtemisKit's takes a PATH",
    ("--markdown", "compare"): "takes a PATH, as --json does beside it",
    ("--scenario", "baseline get"): "ArtemisKit's is a switch",
    ("--scenario", "baseline remove"): "ArtemisKit's is a switch",
}
# Each of these belongs to one family of commands, and is written once there.
OF_ONE_FAMILY = {"--policy", "--mode", "--as", "--include-baselines", "--markdown"}
SLOW = "import time\ntime.sleep({})\ndef answer(prompt): return prompt"


def long_flags():
    found = defaultdict(dict)
    for command, parser in PARSERS.items():
        for action in parser.arguments:
            for name in action.option_strings:
                if name.startswith("--"):
                    found[name][command] = action.type, action.nargs, action.metavar
    return found


def test_flags_of_one_name_take_the_same_values():
    flags = long_flags()
    usual = {
        name: {shape for command, shape in uses.items() if (name, command) not in EXCEPTIONS}
        for name, uses in flags.items()
    }
    assert {name: flags[name] for name, shapes in usual.items() if len(shapes) > 1} == {}
    assert [(name, command) for name, command in EXCEPTIONS if flags[name][command] in usual[name]] == []
    assert {name for name, uses in flags.items() if len(uses) > 1} - set(SHARED) == OF_ONE_FAMILY
    assert set(SHARED) <= set(flags)


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_help_has_an_example_that_is_accepted(words, capsys):
    texts = set()
    for asked in ([*words, "--help"], ["help", *words]):
        with pytest.raises(SystemExit, match="0"):
            dispatch(asked)
        texts.add(capsys.readouterr().out)
    (text,) = texts
    assert text.startswith(" ".join(["usage: akit", *words]))
    assert "%%" not in text
    lines = re.search(r"\nexample:\n((?:  .*\n)+)", text)[1].splitlines()
    examples = [shlex.split(part.partition(" > ")[0]) for line in lines for part in line.split(" && ")]
    assert any(example[: len(words) + 1] == ["akit", *words] for example in examples)
    for _, *arguments in examples:
        depth = 1 if arguments[0] in PARSERS else 2
        PARSERS[" ".join(arguments[:depth])].parse(arguments[depth:])


def test_the_first_commands_listed_are_those_to_start_with(akit):
    bare = akit(status=2)
    assert (bare.stdout, bare.stderr) == ("", akit("--help", status=0).stdout)
    assert re.findall(r"(?m)^  (\w+)  ", bare.stderr)[:3] == ["init", "run", "show"]


MISTAKES = {
    "rnu": "use one of init, run",
    "help valdate": "did you mean `validate`?",
    "--json run": "a command comes before --json",
    "skills lnit": "did you mean `lint`?",
    "run --modle gpt-4o": "did you mean --model?",
    "run --min-pass=0.9": "did you mean --min-pass-rate?",
    "scan tabular rows.csv -m model.pkl": "did you mean --model-file?",
    "run --timeout soon": "such as 30s",
    "run --timeout 0s": "such as 30s",
    "run --judge ''": "give it a value",
    "run": "`akit init`",
    "run gone.yaml": "name a scenario file",
    "run --config gone.yaml": "`akit init`",
    "skills run --resume latest": "akit run --resume RUN",
    "show a b": "one argument too many",
    "show": "`akit run` makes one",
    "compare": "give RUN, as in: akit compare",
    "guard eval": "give DATA, as in: akit guard eval",
    "guard eval gone.csv": "name a CSV",
    "label --export labels.csv": "did you mean --export-labels?",
    "stress": "as in: akit stress",
    "skills lint ./gone": "name a skill's folder",
}


@pytest.mark.parametrize(("typed", "remedy"), MISTAKES.items())
def test_a_mistake_is_told_what_to_do(typed, remedy, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    assert dispatch(shlex.split(typed)) == 2
    said = capfd.readouterr()
    assert said.out == ""
    assert remedy in said.err


def test_a_mistyped_flag_does_not_echo_its_value(capsys):
    for arguments in (["--secrte=hunter22"], ["file.yaml", "--secrte", "hunter22"]):
        assert dispatch(["redteam", *arguments]) == 2
        assert capsys.readouterr().err == "error: `akit redteam` has no flag --secrte; did you mean --secret?\n"


def test_a_timeout_takes_a_unit_or_else_milliseconds():
    times = [PARSERS["run"].parse(["--timeout", text]).timeout for text in ("1500", "1500ms", "1.5s", "2m")]
    assert times == [1500, 1500, 1500, 120_000]


def test_json_is_all_that_standard_output_holds(akit):
    akit.scenario()
    akit.write("jam/SKILL.md", "---\nname: jam\ndescription: Makes jam.\n---\nBoil it.\n")
    akit.write("rows.csv", "text,label\nhello,0\n")
    for typed in (
        *("history", "baseline list", "run suite.yaml --dry-run", "run suite.yaml --ci -v", "show --export junit"),
        *("baseline set latest", "compare latest", "validate suite.yaml --export junit", "rescore", "checks"),
        *("providers check gpt-4o-mini", "guard check hello", "guard eval rows.csv", "skills import jam"),
    ):
        json.loads(akit(*typed.split(), "--json", status=0).stdout)


def test_history_says_whether_each_run_passed(akit):
    akit.scenario(case("right"), case("wrong", "bye"))
    akit.scenario(file="right.yaml")
    akit("run", "suite.yaml", "--min-pass-rate", "50%", status=0)
    akit("stress", "right.yaml", "-n", 2, "--slo", "rps>999999", status=1)
    akit("run", "suite.yaml", "right.yaml", status=1)

    def listed(*flags):
        return [(run["passed"], run["pass_rate"]) for run in json.loads(akit("history", "--json", *flags).stdout)]

    assert listed() == [(False, 2 / 3), (False, 1), (True, 0.5)]
    assert listed("-s", "right") == [(None, 1)]
    assert listed("-s", "suite") == [(None, 0.5), (True, 0.5)]
    assert re.search(r"failed +stress +100.0%", akit("history").stdout)


def test_long_work_shows_on_standard_error(akit):
    akit.write("app.py", SLOW.format(2.5))
    ran = akit("run", akit.scenario(model=None), "--target", "app:answer", "--json", status=0)
    assert json.loads(ran.stdout)["passed"]
    assert re.match(r"reading the cases · \d+ s\n", ran.stderr)


def test_a_terminal_gets_one_line_that_is_then_erased(akit):
    main, side = pytest.importorskip("pty").openpty()
    akit.write("app.py", SLOW.format(1))
    ran = akit.start("run", akit.scenario(model=None), "--target", "app:answer", "--dry-run", stderr=side)
    with ran:
        assert "reading" not in ran.communicate()[0]
    shown = os.read(main, 65536).decode()
    os.close(main)
    os.close(side)
    assert re.match(r"(\r\x1b\[Kreading the cases · \d+ s)+\r\x1b\[K", shown)


def test_a_command_loads_no_other():
    code = "import sys, assaykit.cli.main, assaykit.cli.guard; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"assaykit.cli.run", "assaykit.sdk.session", "assaykit.sdk.live"} & set(loaded)
