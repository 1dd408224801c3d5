"""`akit completion`, with Tab pressed in real shells."""

import os
import re
import select
import shutil
import subprocess
import sys

import pytest

from assaykit.cli.main import MENU

pty = pytest.importorskip("pty")
TYPED = {
    "akit compa": "akit compare",
    "akit run --min-p": "akit run --min-pass-rate",
    "akit run --export juni": "akit run --export junit",
    "akit run --json scenarios/gre": "akit run --json scenarios/greetings.yaml",
    "akit baseline exp": "akit baseline export",
    "akit baseline export --no-o": "akit baseline export --no-outputs",
    "akit skills run --min-li": "akit skills run --min-lift",
    "akit import prom": "akit import promptfoo",
    "akit validate --export-output scen": "akit validate --export-output scenarios/",
}


def script(akit, shell):
    return akit("completion", shell, status=0).stdout


def test_tab_in_bash(akit):
    akit.write("scenarios/greetings.yaml", "")
    akit.write("akit.bash", script(akit, "bash").encode())
    # A function stands for the program, so this also shows that completing does not run it.
    akit.write("rc", 'source akit.bash\nakit() { echo "ran: akit $*." >> ran; }\n')
    main, side = pty.openpty()
    command = [shutil.which("bash"), "--noprofile", "--rcfile", "rc", "-i"]
    env = {"TERM": "dumb", "HOME": str(akit.folder), "INPUTRC": os.devnull}
    with subprocess.Popen(
        command, cwd=akit.folder, env=env, stdin=side, stdout=side, stderr=side, start_new_session=True
    ) as bash:
        os.write(main, ("".join(f"{typed}\t\n" for typed in TYPED) + "exit\n").encode())
        while bash.poll() is None:
            if select.select([main], [], [], 0.05)[0]:
                os.read(main, 65536)
    os.close(main)
    os.close(side)
    assert re.findall(r"ran: (.*)\.", (akit.folder / "ran").read_text()) == list(TYPED.values())


def test_every_command_and_flag_is_in_each_script(akit):
    flags = {
        flag
        for command in ("run", "redteam")
        for flag in re.findall(r"(?m)^  (?:-\w.*?, )?--([\w-]+)", akit(command, "--help").stdout)
    }
    assert len(flags) > 30
    for shell in ("bash", "zsh", "fish", "powershell"):
        words = {word.lstrip("-") for word in re.findall(r"[\w-]+", script(akit, shell))}
        assert {*MENU.commands, *flags, "prune", "eval", "restore"} <= words, shell


def test_other_commands_do_not_load_it():
    code = "import sys, assaykit.cli.main, assaykit.cli.run; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not [name for name in loaded if "shtab" in name or "promptfoo" in name or name.endswith(".completion")]


def test_an_unknown_shell_is_told_the_choices(akit):
    assert "fish" in akit("completion", "ksh", status=2).stderr
