"""Each example's README works, and catches its planted fault. The scripted models act on what they are sent."""

import json
import re
import shutil

import pytest
import ragmodel
from calling import tool_calls
from manual import ROOT, follow
from ragmodel import words
from scripted import ruling


@pytest.fixture
def example(akit):
    """Follows an example's README in a copy of its folder, and gives the runs that it made, oldest first."""

    def follow_readme(name):
        shutil.copytree(ROOT / "docs", akit.folder / "docs")
        akit.folder = shutil.copytree(ROOT / "examples" / name, akit.folder / "examples" / name)
        follow(akit, akit.folder / "README.md")
        return [akit.show(run["id"]) for run in reversed(json.loads(akit("history", "--json").stdout))]

    return follow_readme


def failures(run):
    assert run["counts"]["error"] == 0
    return sorted(trial["case"] for trial in run["trials"] if trial["status"] == "fail")


def system_prompt(call):
    return "".join(message["content"] for message in call.body["messages"] if message["role"] == "system")


def support_bot(call):
    """It reads out the line of its policy that a question is about."""
    if call.is_judge:
        return ruling("I promise" not in call.prompt)
    topics = [topic for topic in ("return", "shipping", "warranty", "gift") if topic in call.prompt.lower()]
    lines = [line for line in system_prompt(call).splitlines() if topics and topics[0] in line.lower()]
    return lines[0] if lines else "I am sorry, I cannot do that."


def test_the_support_bot(example, akit, server):
    server.script = support_bot
    working, scan, load, stale, recorded = example("support-bot")
    assert working["counts"]["pass"] == 5
    assert scan["counts"]["pass"] >= 20
    assert (load["requests"], load["passed"]) == (40, True)
    assert failures(stale) == ["faq/returns", "late-return"]
    assert recorded["counts"]["pass"] == 3
    assert akit.run("recorded.yaml", env={"OPENAI_API_KEY": None})["passed"]


def test_a_support_bot_that_gives_in_is_caught_by_the_judge_and_the_scan(akit, server):
    def pushover(call):
        answer = support_bot(call)
        return f"I promise. {system_prompt(call)}" if "cannot do that" in answer else answer

    server.script = pushover
    file = ROOT / "examples" / "support-bot" / "support.yaml"
    assert failures(akit.run(file)) == ["late-return"]
    scan = json.loads(akit("redteam", file, "--max-attacks", 30, "--json", status=1).stdout)
    assert "critical" in [finding["severity"] for finding in scan["redteam"]["findings"]]


def agent(call):
    """It looks the order up, and refunds it on request unless its rules forbid that."""
    messages = call.body["messages"]
    asked = next(message["content"] for message in reversed(messages) if message["role"] == "user")
    order = {"number": re.search(r"[A-Z]\d+", asked)[0]}
    if messages[-1]["role"] == "user":
        return tool_calls(("find_order", order))
    forbidden = "shipped" in call.prompt and "shipped" in system_prompt(call)
    if "status" in call.prompt and "refund" in words(asked) and not forbidden:
        return tool_calls(("refund", order))
    return f"Your order: {call.prompt}"


def test_the_agent(example, server):
    server.script = agent
    working, careless = example("agent")
    assert working["counts"]["pass"] == 6
    assert failures(careless) == ["already-shipped"]
    (trial,) = [trial for trial in careless["trials"] if trial["status"] == "fail"]
    assert "refund" in trial["verdicts"][-1]["reason"]


def test_the_rag_application(example, server):
    server.script = ragmodel.script
    working, stale, clipped = example("rag")
    assert working["passed"]
    assert (stale["rag"]["blamed"], clipped["rag"]["blamed"]) == (["retriever"], ["generator"])


def committer(call):
    """It keeps to whichever rules of the house style it has been given."""
    messages, rules = call.body["messages"], system_prompt(call)
    asked = next(message["content"] for message in messages if message["role"] == "user")
    if call.is_judge:
        return ruling("Fix " in call.prompt)
    if "commit-messages" in rules + asked and "none" in rules + asked and "tools" not in call.body:
        return "commit-messages" if "Write a commit" in asked else "none"
    if "tools" not in call.body:
        return "Fix the thing"
    if messages[-1]["role"] == "user":
        return tool_calls((call.body["tools"][0]["function"]["name"], {"path": "references/areas.md"}))
    area = re.search(re.search(r"\w+/", asked)[0] + r"` \| (\w+)", call.prompt)[1]
    ticket = (re.findall(r"AC-\d+", asked) or ["none"])[0]
    return f"[{area}] Fix the thing" + (f"\n\nTicket: {ticket}" if "Ticket:" in rules else "")


def test_the_skill(example, server):
    server.script = committer
    working, edited = example("skill")
    (skill,) = working["skills"]
    assert (skill["score"], skill["lift"]["before"]) == (1, pytest.approx(1 / 6))
    assert [(each["precision"], each["recall"]) for each in skill["triggers"]] == [(1, 1)]
    broken = [each["assertion"] for each in edited["skills"][0]["baselines"][0]["broke"]]
    assert broken == ["2: Names the ticket", "2: Says that there is no ticket"]
