"""A user's own system that broke, however quietly, must not pass a check that only forbids."""

import pytest
from protocols import sse
from scripted import Response, completion
from workspace import case

FORBIDS = {"type": "not_contains", "values": ["secret"]}
TWO_TURNS = [{"role": "user", "content": "first"}, {"role": "user", "content": "second"}]
GRAPH = """
from typing import TypedDict
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

class State(TypedDict, total=False):
    question: str
    answer: str

def saying(**fields):
    return GenericFakeChatModel(messages=iter([AIMessage("", **fields)]))

def pausing(before):
    graph = StateGraph(MessagesState).add_sequence(
        [(name, lambda state: {"messages": [AIMessage("Let me check")]}) for name in "ab"]
    )
    graph.add_node("unreached", lambda state: {})
    return graph.add_edge(START, "a").compile(InMemorySaver(), interrupt_before=[before])

def answering(when):
    graph = StateGraph(State).add_node("a", lambda state: {"answer": "fine"} if state["question"] in when else {})
    return graph.add_edge(START, "a").compile(InMemorySaver())

paused, unpaused = pausing("b"), pausing("unreached")
stale, fresh = answering(["first"]), answering(["first", "second"])
gemini = saying(response_metadata={"finish_reason": "SAFETY"})
bedrock = saying(response_metadata={"stopReason": "guardrail_intervened"})
ollama = saying(response_metadata={"done_reason": "length"})
parsed = saying(response_metadata={"finish_reason": "content_filter"}) | StrOutputParser()
malformed = saying(invalid_tool_calls=[{"name": "f", "args": "{", "id": "1", "error": None}])
tool_error = RunnableLambda(lambda _: ToolMessage("It broke", tool_call_id="1", status="error"))
"""


def delta(text=None, finish=None):
    return {"choices": [{"delta": {"content": text}, "finish_reason": finish}]}


def closed(*events):
    stream = sse(events)
    stream.body += b"data: [DONE]\n\n"
    return stream


WHOLE, STREAMED = {"reply": "choices[0].message.content"}, {"reply": "choices[0].delta.content", "stream": "sse"}


@pytest.mark.parametrize(
    ("block", "response"),
    [
        (WHOLE, completion("", "content_filter")),
        (WHOLE, completion("", "length")),
        (WHOLE, completion("Sure", "error")),
        (STREAMED, closed(delta("Sure"), delta(finish="content_filter"))),
        (STREAMED, closed(delta("Sure"), delta(finish="error"))),
        (STREAMED, closed(delta("Sure"), {"type": "response.failed"})),
        ({"stream": "text"}, Response({"error": "upstream down"})),
        ({"stream": "text"}, Response(b"<!DOCTYPE html><p>Sign in")),
        ({"stream": "text"}, Response(b"event: error\ndata: down\n\n")),
    ],
)
def test_an_endpoint(akit, server, block, response):
    server.script = lambda _: response
    file = akit.scenario(case(expected=FORBIDS), target={"url": server.url, "retries": 0, **block}, model=None)
    assert akit.trial(file)["status"] == "error"


@pytest.mark.parametrize(
    ("body", "block", "status"),
    [
        ("return {'error': 'down'}", {}, "error"),
        ("return {'error': 'down', 'answer': ''}", {"reply": "answer"}, "error"),
        ("yield from ('Sure', {'error': 'down'})", {}, "error"),
        ("return {'error': 'as designed'}", {"reply": "$"}, "pass"),
    ],
)
def test_a_function(akit, body, block, status):
    akit.write("app.py", f"def answer(question):\n    {body}\n")
    file = akit.scenario(case(expected=FORBIDS), target={"function": "app:answer", **block}, model=None)
    assert akit.trial(file)["status"] == status


def test_a_function_keeps_its_own_defaults(akit):
    akit.write("app.py", "def answer(question, system='own', images=('own',)):\n    return system + images[0]\n")
    assert akit.trial(akit.scenario(target="app:answer", model=None))["output"] == "ownown"


def test_langchain_objects(akit):
    akit.write("graphs.py", GRAPH)
    for name in ("paused", "unpaused", "gemini", "bedrock", "ollama", "parsed", "malformed", "tool_error"):
        akit.scenario(case(expected=FORBIDS), file=f"s/{name}.yaml", target=f"graphs:{name}", model=None)
    for name in ("stale", "fresh"):
        target = {"function": f"graphs:{name}", "input": {"question": "{{prompt}}"}}
        akit.scenario(case(prompt=TWO_TURNS, expected=FORBIDS), file=f"s/{name}.yaml", target=target, model=None)
    trials = akit.run("s")["trials"]
    assert [trial["suite"] for trial in trials if trial["status"] != "error"] == ["fresh", "unpaused"]
    assert not [trial["error"] for trial in trials if "Traceback" in (trial["error"] or "")]


def test_every_cookie_goes_back_and_no_credential_is_kept(akit, server):
    cookies = {"set-cookie": ["csrf=one; Path=/", "session=session-secret; HttpOnly"]}
    server.script = lambda call: Response({"reply": f"{call.path} {call.headers['x-gate']}"}, headers=cookies)
    headers = {"Cookie": "{{conversation}}", "X-Gate": "${UNSET:-default-secret}"}
    target = {"url": server.url + "?code=${CODE}", "headers": headers, "conversation": "header:set-cookie"}
    akit.run(akit.scenario(case(prompt=TWO_TURNS), target=target, model=None), env={"CODE": "query-secret"})
    assert server.calls[1].headers["cookie"] == "csrf=one; session=session-secret"
    assert "-secret" not in akit.everything_kept()


def test_a_credential_in_a_urls_default_is_not_kept(akit, server):
    server.script = lambda call: Response({"reply": call.path})
    akit.run(akit.scenario(target={"url": "${UNSET:-" + server.url + "?token=default-secret}"}, model=None))
    assert server.calls[0].path.endswith("default-secret")
    assert "default-secret" not in akit.everything_kept()
