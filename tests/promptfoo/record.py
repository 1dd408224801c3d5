"""Has promptfoo itself write verdicts.json: `PYTHONPATH=tests python tests/promptfoo/record.py PATH/TO/promptfoo`."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from scripted import Server, embeddings, grade, ruling

HERE = Path(__file__).parent
PRIVATE = ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")


def script(call):
    """A model that repeats, and a judge of either tool that passes whatever is SOUND."""
    if "input" in call.body:
        texts = call.body["input"] if isinstance(call.body["input"], list) else [call.body["input"]]
        return embeddings(
            *[[1, 0, 0] if "SOUND" in text else [0, 1, 0] if "FLAWED" in text else [0, 0, 1] for text in texts]
        )
    if call.body["model"] != "judge":
        return call.prompt.removeprefix("JSON ")
    asked = json.dumps(call.body["messages"])
    is_sound = "SOUND" in asked
    if call.is_judge:
        wants_score = "score" in json.dumps(call.body["response_format"])
        return grade(0.9 * is_sound) if wants_score else ruling(is_sound != ("does not refuse" in asked))
    if "[Criterion]" in asked:
        return "Y" if is_sound else "N"
    if '"steps"' in call.prompt:
        return '{"steps":["Read it."]}'
    score = (9 if "Evaluation Steps" in asked else 0.9) * is_sound  # G-Eval's is out of 10
    category = "C" if is_sound else "D"
    return json.dumps({"reason": "so", "pass": is_sound, "score": score, "category": category})


def sent(server):
    """What the model under test was asked, in an order that does not depend on timing."""
    bodies = [call.body for call in server.calls if call.body["model"] == "gpt-4o-mini"]
    return sorted({json.dumps([body["temperature"], body["max_tokens"], *body["messages"]]) for body in bodies})


if __name__ == "__main__":
    with Server() as server, tempfile.TemporaryDirectory() as folder:
        server.script = script
        env = {"PATH": os.environ["PATH"], "HOME": folder, "OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "none"}
        env |= {f"PROMPTFOO_DISABLE_{name}": "1" for name in PRIVATE}
        # Even with telemetry off, it reports that once. This sends every other host to the loopback server.
        env |= {"HTTPS_PROXY": server.url.removesuffix("/v1"), "NO_PROXY": "127.0.0.1"}
        output = Path(folder, "results.json")
        subprocess.run([sys.argv[1], "eval", "--no-cache", "--no-table", "--no-share", "-o", output], cwd=HERE, env=env)
        results = json.loads(output.read_text())["results"]["results"]
        verdicts = {}
        for result in sorted(results, key=lambda result: (result["testIdx"], result["promptIdx"])):
            status = "pass" if result["success"] else "fail" if result["failureReason"] == 1 else result["error"]
            verdicts.setdefault(result["testCase"]["description"], []).append(status)
        version = subprocess.check_output([sys.argv[1], "--version"], env=env, text=True).strip()
        recorded = {"promptfoo": version, "verdicts": {name: " ".join(each) for name, each in verdicts.items()}}
        (HERE / "verdicts.json").write_text(json.dumps(recorded | {"sent": sent(server)}, indent=1) + "\n")
