"""Real LangChain, LangGraph and DeepAgents objects, driven by a scripted model."""

import pytest
from workspace import JUDGED, case

AGENTS = '''
import time
from typing import TypedDict

from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda, RunnablePassthrough
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt


class Scripted(BaseChatModel):
    """Calls its tool, then repeats the result. With no tool, it repeats what it was asked."""

    call: str = ""

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **_):
        usage = {"input_tokens": 10, "output_tokens": 2, "total_tokens": 12}
        last = messages[-1]
        if self.call and last.type == "human":
            task = {"description": last.text, "subagent_type": "forecaster"}
            args = task if self.call == "task" else {"city": last.text}
            message = AIMessage("", tool_calls=[{"id": "1", "name": self.call, "args": args}], usage_metadata=usage)
        else:
            text = last.text if self.call else "+".join(each.text for each in messages if each.type != "ai")
            blocks = [{"type": "reasoning", "reasoning": "hm"}, {"type": "text", "text": text}]
            message = AIMessage(blocks, usage_metadata=usage)
        return ChatResult(generations=[ChatGeneration(message=message)])


active = []


@tool
def weather(city: str) -> str:
    """The weather in a city."""
    if city == "Atlantis":
        raise SystemExit("sunk")
    if city == "Ask":
        interrupt("which city?")
    active.append(city)
    time.sleep(2 if city == "Slow" else 0)
    overlapped = len(active) > 1
    active.remove(city)
    return "overlapped" if overlapped else f"sunny in {city}"


model = Scripted(call="weather")
agent = create_agent(model, [weather])

builder = StateGraph(MessagesState)
builder.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
builder.add_node("tools", ToolNode([weather]))
builder.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
graph = builder.compile()

forecaster = {"name": "forecaster", "description": "-", "system_prompt": "-", "tools": [weather], "model": model}
deep = create_deep_agent(Scripted(call="task"), subagents=[forecaster])
team = StateGraph(MessagesState).add_node("forecaster", graph).add_edge(START, "forecaster").compile()


@tool
def delegate(city: str) -> str:
    """Ask a colleague."""
    return agent.invoke({"messages": [("user", city)]})["messages"][-1].text


boss = create_agent(Scripted(call="delegate"), [delegate])
sync_only = create_agent(model, [weather], middleware=[wrap_model_call(lambda request, handler: handler(request))])
remembering = create_agent(Scripted(), checkpointer=InMemorySaver())
chain = ChatPromptTemplate([("user", "Q: {topic}")]) | Scripted() | StrOutputParser()
bare = Scripted() | StrOutputParser()
rag = {"question": RunnablePassthrough(), "answer": RunnableLambda(str.upper)} | RunnablePassthrough()
silent = StateGraph(MessagesState).add_node("idle", lambda state: {}).add_edge(START, "idle").compile()


class State(TypedDict):
    question: str
    verdict: str


custom = StateGraph(State).add_node("go", lambda state: {"verdict": "yes"}).add_edge(START, "go").compile()
'''
SUNNY = {"type": "exact", "value": "sunny in Oslo"}
TOOL = {"kind": "tool", "name": "weather", "input": '{"city":"Oslo"}', "output": "sunny in Oslo"}


@pytest.fixture
def run(akit):
    """Runs a scenario file for each target, in one process because the libraries are slow to load."""
    akit.env |= {"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"}
    akit.write("mine.py", AGENTS)

    def run(**suites):
        files = [
            akit.scenario(
                *fields.pop("cases"), file=f"{name}.yaml", **{"model": None, "target": f"mine:{name}"} | fields
            )
            for name, fields in suites.items()
        ]
        result = akit("run", *files)
        assert result.returncode < 2, result.stderr
        return {(trial["suite"], trial["case"]): trial for trial in akit.show()["trials"]}

    return run


def test_tools_and_sub_agents_are_traced(akit, server, run):
    akit.write("mine_checks.py", "def used(trace): return any(step.name == 'weather' for step in trace.reply.steps)")
    cases = [case(prompt="Oslo", expected=[SUNNY, JUDGED, {"type": "custom", "evaluator": "mine_checks:used"}])]
    trials = run(
        agent={"cases": cases, "provider": "langchain"},
        deep={"cases": cases, "provider": "deepagents"},
        **{name: {"cases": cases} for name in ("graph", "team", "boss", "sync_only")},
    )
    assert [trial["error"] or trial["status"] for trial in trials.values()] == ["pass"] * 6
    for name in ("agent", "graph", "sync_only"):
        assert trials[name, "one"]["steps"] == [TOOL]
        assert trials[name, "one"]["usage"]["input"] == 20
    forecaster = {"kind": "agent", "name": "forecaster", "input": "Oslo", "output": "sunny in Oslo"}
    assert trials["deep", "one"]["steps"] == trials["team", "one"]["steps"] == [forecaster, TOOL | {"depth": 1}]
    assert trials["boss", "one"]["steps"] == [TOOL | {"kind": "agent", "name": "delegate"}, TOOL | {"depth": 1}]
    assert (trials["deep", "one"]["usage"]["output"], trials["deep", "one"]["cost_usd"]) == (8, None)
    line = 'tool weather({"city":"Oslo"}) → sunny in Oslo'
    assert [line in call.prompt for call in server.judge_calls] == [True] * 6
    assert line in akit("show", "latest", "--all").stdout


def test_inputs_and_answers_of_other_shapes(run):
    turns = [{"role": "user", "content": "a"}, {"role": "user", "content": "b"}]
    custom = {"function": "mine:custom", "input": {"question": "{{prompt}}"}}
    trials = run(
        chain={"cases": [case(prompt="{braces}")]},
        bare={"cases": [case()], "system_prompt": "s"},
        rag={"cases": [case()]},
        remembering={"cases": [case("x", turns), case("y", turns)], "system_prompt": "s"},
        custom={"cases": [case()], "target": custom | {"reply": "verdict"}},
        unsaid={"cases": [case()], "target": custom},
        silent={"cases": [case()]},
    )
    *answered, unsaid, silent = trials.values()
    outputs = [trial["error"] or trial["output"] for trial in answered]
    assert outputs == ["Q: {braces}", "s+hello", "HELLO", "s+a+b", "s+a+b", "yes"]
    # Both results hold the prompt, which would pass the check.
    assert "set `reply`" in unsaid["error"]
    assert "gave no answer" in silent["error"]


def test_an_agent_that_fails(run):
    cases = [
        case(city, city, SUNNY, timeout=1000 if city == "Slow" else None)
        for city in ("Atlantis", "Ask", "Slow", "Oslo")
    ]
    crashed, interrupted, slow, after = run(agent={"cases": cases}).values()
    assert "SystemExit: sunk" in crashed["error"]
    assert crashed["steps"][0]["error"] == "SystemExit: sunk"
    assert "interrupt" in interrupted["error"]
    assert "no reply within" in slow["error"]
    assert after["output"] == "sunny in Oslo"


@pytest.mark.parametrize("provider", ["langchain", "deepagents"])
def test_a_provider_alone_says_what_to_add(akit, provider):
    assert "add `target: module:attribute`" in akit.refusal(akit.scenario(provider=provider))
