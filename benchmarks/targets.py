"""Times workload B on each protocol and on an HTTP app, as a ratio to Chat Completions in the same run."""

import statistics
import tempfile
from pathlib import Path

from run import AKIT, Workload, measure, write_suite

ROUNDS = 7
SETTINGS = 'providerConfig: {apiKey: unused, baseUrl: "${OPENAI_BASE_URL}", region: r, protocol: %s}\n'
APP = """target:
  url: ${OPENAI_BASE_URL}/chat/completions
  body: {model: m, messages: [{role: user, content: "{{prompt}}"}]}
  reply: choices.0.message.content
"""
TARGETS = {
    "OpenAI Responses": ("/responses", "provider: openai\n" + SETTINGS % "responses"),
    "Azure OpenAI": (None, "provider: azure\n" + SETTINGS % "null"),
    "Anthropic": ("/messages", "provider: anthropic\n" + SETTINGS % "null"),
    "Gemini": (":generateContent", "provider: gemini\n" + SETTINGS % "null"),
    "Mistral": (None, "provider: mistral\n" + SETTINGS % "null"),
    "Ollama": ("/api/chat", "provider: ollama\n" + SETTINGS % "null"),
    "Bedrock, with a bearer token": ("/converse", "provider: bedrock\n" + SETTINGS % "null"),
    "An HTTP app": (None, APP),
}


def main():
    print("| Target | Time ÷ Chat Completions |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        plain, other, config = (Path(folder, name) for name in ("plain.yaml", "other.yaml", "assaykit.yaml"))
        chat = Workload("Chat Completions", 10_000)
        write_suite(plain, chat.cases)
        config.write_text("pricing: {gpt-4o-mini: {input: 1, output: 2}}")
        for name, (protocol, settings) in TARGETS.items():
            is_app = settings is APP
            other.write_text(settings + plain.read_text().replace("model: gpt-4o-mini\n" * is_app, ""))
            workload = Workload(name, chat.cases, f"--protocol {protocol}" if protocol else "", priced=not is_app)
            pairs = [
                [
                    measure([AKIT, "run", file, "-c", "64", "--config", config], each)["seconds"]
                    for file, each in ((other, workload), (plain, chat))
                ]
                for _ in range(ROUNDS)
            ]
            print(f"| {name} | {statistics.median(ours / base for ours, base in pairs):.2f}× |", flush=True)


if __name__ == "__main__":
    main()
