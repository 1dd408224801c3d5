"""`akit init`."""

from pathlib import Path

from assaykit.cli.console import Parser, ask
from assaykit.sdk.scaffold import init
from assaykit.targets.providers import DEFAULT_PROVIDER, PROVIDERS


def main(arguments: list[str]) -> int:
    parser = Parser("init [options]", "Start a project in this folder.", "akit init && akit run")
    parser.add_argument("-f", "--force", action="store_true", help="overwrite the config file and the example")
    parser.add_argument("--skip-env", action="store_true", help="leave .env and .gitignore alone")
    parser.add_argument("-i", "--interactive", action="store_true", help="ask for the project's name and model")
    parser.add_argument("-y", "--yes", action="store_true", help="take the default answers")
    flags = parser.parse_args(arguments)

    project, model = Path.cwd().name or "default", f"{DEFAULT_PROVIDER}:{PROVIDERS[DEFAULT_PROVIDER].chat_model}"
    if flags.interactive and not flags.yes:
        project, model = ask("Project name", project), ask("Model, as provider:model", model)
    for file, written in init(Path(), project, model, flags.force, with_env=not flags.skip_env):
        print(f"{'wrote' if written else 'kept '} {file}")
    print("\nNext, put your key in .env and run:\n  akit run")
    print(f"Or, with no key, on this machine:\n  akit run -m local:{PROVIDERS['local'].chat_model}")
    return 0
