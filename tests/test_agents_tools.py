"""Tools and the loop that runs them."""

import asyncio
import contextvars
import threading
from dataclasses import dataclass
from typing import Annotated, Literal

import pydantic
import pytest
from calling import MODEL, in_turn, loopback, tool_calls  # noqa: F401

from assaykit import agents

generator = agents.Generator(model=MODEL)
OSLO = tool_calls(("weather", {"city": "Oslo"}))


@agents.tool
def weather(city: str, memory: agents.RunContext, unit: Literal["C", "F"] = "C") -> dict:
    """Look up the weather.

    Args:
        city: Where to
            look.
    """
    memory.get("asked", []).append(city)
    return {"city": city, "unit": unit, **memory.inputs}


def run(*tools, using=generator, **options):
    return asyncio.run(using.chat("go").with_tools(*tools).run(**options))


def call_then_echo(*calls):
    return lambda call: call.prompt if call.body["messages"][-1]["role"] == "tool" else tool_calls(*calls)


def test_a_tool_is_described_called_and_answered(server):
    server.script = in_turn(OSLO, "Cold.")
    assert run(weather).last.content == "Cold."
    properties = {"city": {"type": "string", "description": "Where to look."}}
    properties["unit"] = {"enum": ["C", "F"], "default": "C"}
    parameters = {"type": "object", "properties": properties, "required": ["city"]}
    described = {"name": "weather", "description": "Look up the weather.", "parameters": parameters}
    assert server.calls[0].body["tools"] == [{"type": "function", "function": described}]
    result = {"role": "tool", "content": '{"city":"Oslo","unit":"C"}', "tool_call_id": "id0"}
    assert server.calls[1].body["messages"][-1] == result


@pytest.mark.parametrize(
    "sections",
    [
        "Parameters\n----------\na : int\n    The first.\nb\n    The\n    second.\n\nReturns\n-------\nint\n    Sum.",
        ":param a: The first.\n:param int b: The\n    second.\n:returns: Sum.",
        "Args:\n    a (int): The first.\n    b: The second.\n\nReturns:\n    Sum.",
    ],
)
def test_each_docstring_style_is_read(sections):
    def add(a: int, b: int):
        return a + b

    add.__doc__ = "Add up.\n\n" + sections
    tool = agents.tool(add)
    described = [each["description"] for each in tool.parameters_schema["properties"].values()]
    assert (tool.description, described, tool(1, 2)) == ("Add up.", ["The first.", "The second."], 3)


def test_arguments_become_the_hinted_types():
    @dataclass
    class Point:
        x: int

    class Box(pydantic.BaseModel):
        side: int

    @agents.tool
    async def move(point: Point, steps: list[int] = [1]):  # noqa: B006
        return Point(point.x + sum(steps))

    @agents.tool
    def grow(box: Box, by: Annotated[int, pydantic.Field(gt=0)]):
        return Box(side=box.side + by)

    assert asyncio.run(move.run({"point": {"x": "1"}})) == '{"x":2}'
    assert asyncio.run(grow.run({"box": {"side": 1}, "by": 2})) == '{"side":3}'
    assert "greater than 0" in asyncio.run(grow.run({"box": {"side": 1}, "by": 0}))


def test_a_method_is_bound_to_its_object(server):
    class Shop:
        def __init__(self, count):
            self.count = count

        @agents.tool
        def stock(self) -> "Shop | int":
            return self.count

        def double(self):
            return 2 * self.count

    server.script = call_then_echo(("stock", {}))
    assert [run(Shop(count).stock).last.content for count in (1, 2)] == ["1", "2"]
    server.script = call_then_echo(("double", {}))
    assert run(Shop(2).double).last.content == "4"


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (("wether", {}), "no tool `wether`; the tools are: weather"),
        (("weather", '{"city": "Os'), "not a JSON object"),
        (("weather", "[1]"), "not a JSON object"),
        (("weather", {}), "missing required field `city`"),
        (("weather", {"city": "Oslo", "unit": "K"}), "$.unit"),
        (("weather", {"city": "Oslo", "units": "F"}), "did you mean `unit`"),
        (("weather", {"city": "Oslo", "memory": {}}), "no parameter `memory`"),
    ],
)
def test_a_wrong_call_goes_back_to_the_model(server, call, complaint):
    server.script = in_turn(tool_calls(call), OSLO, "Cold.")
    assert run(agents.tool(weather.fn, catch=None)).last.content == "Cold."
    assert server.prompts[1].startswith("ERROR: ")
    assert complaint in server.prompts[1]


def test_an_exception_goes_to_the_model_unless_catch_is_none(server):
    def broken():
        raise ValueError("no such city")

    server.script = call_then_echo(("broken", {}))
    assert run(broken).last.content == "ERROR: no such city"
    assert run(agents.tool(catch=lambda error: "try later")(broken)).last.content == "try later"
    with pytest.raises(agents.WorkflowError, match="ValueError: no such city") as caught:
        run(agents.tool(catch=None)(broken))
    assert caught.value.chat.messages[-1].tool_calls[0].function.name == "broken"


@pytest.mark.parametrize(("max_steps", "requests"), [(None, 20), (3, 3)])
def test_an_endless_tool_loop_fails(server, max_steps, requests):
    server.script = lambda call: OSLO
    with pytest.raises(agents.WorkflowError, match=f"after {requests} steps; raise max_steps"):
        run(weather, max_steps=max_steps)
    assert len(server.calls) == requests


def test_calls_that_were_cut_off_are_not_run(server):
    cut = tool_calls(("erase", ""), finish="length")
    cut.body["choices"][0]["message"]["content"] = "Erasing one file."
    server.script, erased = lambda call: cut, []

    def erase(path: str = "everything"):
        erased.append(path)

    with pytest.raises(agents.WorkflowError, match="cut off"):
        run(erase)
    assert erased == []


def test_a_forced_tool_is_forced_once(server):
    server.script = in_turn(OSLO, "Cold.")
    run(weather, using=generator.with_params(tool_choice="required"))
    assert [call.body["tool_choice"] for call in server.calls] == ["required", "auto"]


def test_sync_tools_run_off_the_loop_with_its_variables(server):
    together, variable = threading.Barrier(3), contextvars.ContextVar("variable")

    def meet():
        together.wait(10)
        return variable.get()

    async def many():
        variable.set("met")
        return await generator.chat("go").with_tools(meet).run_many(3)

    server.script = call_then_echo(("meet", {}))
    assert [chat.last.content for chat in asyncio.run(many())] == ["met"] * 3


def test_each_run_has_its_own_context(server):
    server.script = call_then_echo(("weather", {"city": "Oslo"}), ("weather", {"city": "Rome"}))
    context = agents.RunContext()
    context.set("asked", ["Paris"])
    context.set("lock", threading.Lock())
    chats = asyncio.run(generator.chat("go").with_tools(weather).with_context(context).run_batch([{"n": 1}, {"n": 2}]))
    assert [chat.context.get("asked") for chat in chats] == [["Paris", "Oslo", "Rome"]] * 2
    assert [chat.last.content[-6:] for chat in chats] == ['"n":1}', '"n":2}']
    assert (context.get("asked"), context.has("lock"), context.has("n")) == (["Paris"], True, False)


def test_steps_run_as_they_are_asked_for(server):
    async def take(most):
        async with generator.chat("go").with_tools(weather).steps() as steps:
            return [step for _ in range(most) if (step := await anext(steps, None))]

    server.script = call_then_echo(("weather", {"city": "Oslo"}))
    assert (len(asyncio.run(take(2))), len(server.calls)) == (2, 1)
    taken = [(step.index, step.step_type, step.message.role, len(step.chat.messages)) for step in asyncio.run(take(9))]
    assert taken == [
        (0, "completion", "assistant", 2),
        (1, "tool_result", "tool", 3),
        (2, "completion", "assistant", 4),
    ]


def test_a_function_that_cannot_be_described_is_refused():
    def unhinted(city):
        return city

    def opaque(thread: threading.Thread):
        return thread

    for function, remedy in ((unhinted, "type hint"), (opaque, "JSON data"), (lambda: 1, "with `def`")):
        with pytest.raises(TypeError, match=remedy):
            agents.tool(function)
