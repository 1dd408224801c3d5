"""`akit init`."""

from pathlib import Path

from assaykit.cli.console import ask
from assaykit.cli.parsing import Parser
from assaykit.sdk.scaffold import init
from assaykit.targets.providers import DEFAULT_PROVIDER, PROVIDERS


def main(arguments: list[str]) -> int:
    flags = parser().parse(arguments)
    project, model = Path.cwd().name or "default", f"{DEFAULT_PROVIDER}:{PROVIDERS[DEFAULT_PROVIDER].chat_model}"
    if flags.interactive and not flags.yes:
        project, model = ask("Project name", project), ask("Model, as provider:model", model)
    for file, written in init(Path(), project, model, flags.force, with_env=not flags.skip_env):
        print(f"{'wrote' if written else 'kept '} {file}")
    print("\nNext, put your key in .env and run:\n  akit run")
    print(f"Or, with no key, on this machine:\n  akit run -m local:{PROVIDERS['local'].chat_model}")
    return 0


def parser() -> Parser:
    parser = Parser("init [options]", "Start a project in this folder.", "akit init && akit run")
    parser.share("--force", help="replace the config file and the example")
    parser.add("--skip-env", action="store_true", help="leave .env and .gitignore alone")
    parser.share("--interactive", help="ask for the project's name and model")
    parser.share("--yes", help="do not ask, and take the default answers")
    return parser
