"""Generators, workflows, structured output, batches, limits and embeddings, against the scripted server."""

import asyncio
import itertools
import sys
import time
from dataclasses import dataclass, field

import pydantic
import pytest
from calling import MODEL, in_turn, loopback, vectors_of_length  # noqa: F401
from scripted import completion, failure

from assaykit import agents, llm

generator = agents.Generator(model=MODEL)
echo = generator.chat("{{ word }}", as_template=True)
HELLO = [{"role": "user", "content": "hello"}]


@dataclass
class Place:
    name: str


@dataclass
class Trip:
    days: int
    stops: list[Place] = field(default_factory=list)


class CheckedTrip(pydantic.BaseModel):
    days: int = pydantic.Field(gt=0)
    stops: list[Place] = []


def run(workflow, **options):
    return asyncio.run(workflow.run(**options))


def words(*given):
    return [{"word": word} for word in given]


def gathered(stream):
    async def gather():
        return [chat async for chat in stream]

    return asyncio.run(gather())


def test_a_workflow_is_copied_by_each_call_and_runs_in_any_loop(server):
    base = generator.chat("Be brief.", role="system")
    first, second = run(base.chat("one")), run(base.chat("two"))
    assert first.transcript == "[system]: Be brief.\n[user]: one\n[assistant]: one"
    assert (second.last.content, second.last.text, second.failed, len(second.messages)) == ("two", "two", False, 3)
    assert server.calls[1].body.keys() == {"model", "messages"}


def test_parameters_layer_and_can_be_taken_back(server):
    tuned = agents.Generator(model=MODEL, params={"seed": 1, "top_p": 0.5, "user": "u"}).with_params(
        top_k=3, top_p=None
    )
    asyncio.run(tuned.complete(HELLO, agents.GenerationParams(temperature=0)))
    expected = {"model": "gpt-4o-mini", "messages": HELLO, "seed": 1, "user": "u", "top_k": 3, "temperature": 0}
    assert server.calls[0].body == expected


def test_a_generator_uses_configured_aliases(server):
    llm.configure("agents-alias", "openai", base_url=server.url + "/alias")
    run(agents.Generator(model="agents-alias/m").chat("hi"))
    assert server.calls[0].path == "/v1/alias/chat/completions"


@pytest.mark.parametrize("kind", [Trip, CheckedTrip])
@pytest.mark.parametrize("wrapping", ["%s", "```json\n%s\n```", "For {you}:\n```\n%s\n```\nEnjoy!", "Sure: %s."])
def test_output_is_read_at_the_first_attempt(server, kind, wrapping):
    server.script = lambda call: wrapping % '{"days": 2, "stops": [{"name": "A}B"}]}'
    assert run(generator.chat("plan").with_output(kind)).output == kind(days=2, stops=[Place("A}B")])
    (call,) = server.calls
    described = call.body["response_format"]["json_schema"]
    assert (described["strict"], described["schema"]["required"]) == (True, ["days", "stops"])


@pytest.mark.parametrize("kind", [Trip, CheckedTrip])
def test_a_retry_tells_the_model_what_was_wrong(server, kind):
    server.script = in_turn("no idea", '{"days": "many"}', '{"days": 3}')
    assert run(generator.chat("plan").with_output(kind)).output.days == 3
    assert "no JSON object" in server.prompts[1]
    assert "$.days" in server.prompts[2]
    assert server.calls[2].body["messages"][-2]["content"] == '{"days": "many"}'


@pytest.mark.parametrize(
    ("reply", "why", "requests"),
    [
        ('{"days": 0}', "after 2 attempts.*greater than 0", 2),
        ('{"trip": {"days": 2}, ', "not a valid CheckedTrip", 2),
        ('```\n{"days": 1}\n``` or ```\n{"days": 2}\n```', "more than one", 2),
        (completion('{"days": 2}', "length"), "cut off", 1),
        (completion(None, refusal="No."), "refused.*No", 1),
    ],
)
def test_output_that_does_not_fit_fails(server, reply, why, requests):
    server.script = lambda call: reply
    with pytest.raises(agents.WorkflowError, match=why):
        run(generator.chat("plan").with_output(CheckedTrip, num_retries=1))
    assert len(server.calls) == requests


def test_lax_output_is_checked_only_when_read(server):
    chat = run(generator.chat("prose").with_output(Trip, strict=False))
    assert (chat.last.content, len(server.calls)) == ("prose", 1)
    with pytest.raises(agents.WorkflowError, match="not a valid Trip"):
        _ = chat.output


def test_a_dataclass_may_hold_pydantic_models_and_a_model_may_hold_itself(server):
    class Node(pydantic.BaseModel):
        children: list["Node"]

    @dataclass
    class Holder:
        trip: CheckedTrip

    assert run(generator.chat('{"trip": {"days": 1}}').with_output(Holder)).output == Holder(CheckedTrip(days=1))
    assert run(generator.chat('{"children": [{"children": []}]}').with_output(Node)).output.children[0].children == []
    schema = server.calls[1].body["response_format"]["json_schema"]["schema"]
    assert (schema["type"], list(schema["$defs"])) == ("object", ["Node"])


@pytest.mark.parametrize("reply", [failure(401), completion("Paris", "content_filter"), completion(None, "length")])
def test_a_failed_chat_never_looks_answered(server, reply):
    server.script = lambda call: reply
    with pytest.raises(agents.WorkflowError) as caught:
        run(generator.chat("Is it Paris?"))
    assert isinstance(caught.value.exception, llm.LLMError)
    assert str(caught.value) == caught.value.exception.message
    chat = run(generator.chat("Is it Paris?").on_error(agents.ErrorPolicy.SKIP))
    assert (chat.failed, chat.error.message, len(chat.messages)) == (True, str(caught.value), 1)
    with pytest.raises(agents.WorkflowError):
        _ = chat.last


def test_batches_run_together_and_keep_their_order(server):
    server.script = lambda call: time.sleep(0.4 if call.prompt == "slow" else 0.1) or call.prompt
    assert [chat.last.content for chat in asyncio.run(echo.run_batch(words("slow", "quick")))] == ["slow", "quick"]
    streamed = gathered(echo.stream_batch(words("slow", "quick")))
    assert [(chat.context.inputs["word"], chat.last.content) for chat in streamed] == [("quick",) * 2, ("slow",) * 2]
    assert len(asyncio.run(generator.chat("slow").run_many(n=4))) == 4
    assert len(gathered(generator.chat("hi").stream_many(3))) == 3
    assert server.peak == 4


@pytest.mark.parametrize(("policy", "failed"), [("return", [False, True]), ("skip", [False])])
def test_a_policy_returns_or_skips_failures(server, policy, failed):
    server.script = lambda call: failure(400) if call.prompt == "bad" else call.prompt
    workflow = echo.on_error(agents.ErrorPolicy(policy))
    assert [chat.failed for chat in asyncio.run(workflow.run_batch(words("good", "bad")))] == failed
    assert sorted(chat.failed for chat in gathered(workflow.stream_batch(words("good", "bad")))) == failed


def test_a_batch_that_raises_keeps_what_finished_and_stops_the_rest(server):
    async def batch():
        with pytest.raises(agents.WorkflowError, match="it broke") as caught:
            await echo.run_batch(words("good", "bad", "endless"))
        return [chat.last.content for chat in caught.value.completed], len(asyncio.all_tasks())

    replies = {"good": lambda: "good", "bad": lambda: time.sleep(0.4) or failure(400), "endless": server.hang}
    server.script = lambda call: replies[call.prompt]()
    assert asyncio.run(batch()) == (["good"], 1)


def test_batch_complete_can_keep_results_beside_errors(server):
    server.script = lambda call: failure(400) if call.prompt == "bad" else call.prompt
    conversations = [HELLO, [{"role": "user", "content": "bad"}]]
    good, bad = asyncio.run(generator.batch_complete(conversations, return_exceptions=True))
    assert (good.choices[0].message.content, bad.status_code) == ("hello", 400)
    with pytest.raises(llm.BadRequestError):
        asyncio.run(generator.batch_complete(conversations))


def timed(server, script):
    """The gaps between the requests that arrive from now on, as a function."""
    times = []
    server.script = lambda call: times.append(time.monotonic()) or script(call)
    return lambda: [later - earlier for earlier, later in itertools.pairwise(times)]


@pytest.mark.parametrize("status", [429, 500])
def test_retries_follow_the_policy_and_do_not_stack(server, status):
    gaps = timed(server, lambda call: failure(status))
    with pytest.raises(agents.WorkflowError, match=f"HTTP {status}"):
        run(generator.with_retries(3, base_delay=0.05).chat("hi"))
    first, second = gaps()
    assert 0.05 <= first < 0.35
    assert 0.1 <= second < 0.7


def test_max_delay_caps_the_wait_and_no_policy_means_one_attempt(server):
    gaps = timed(server, in_turn(failure(500), "hi", failure(500)))
    assert run(generator.with_retries(2, base_delay=30, max_delay=0.01).chat("hi")).last.content == "hi"
    assert gaps()[0] < 5
    with pytest.raises(agents.WorkflowError):
        run(agents.Generator(model=MODEL, retry_policy=None).chat("hi"))
    assert len(server.calls) == 3


def test_a_limiter_spaces_every_attempt_in_any_loop(server):
    server.script = in_turn(failure(500), "hi")
    limited = generator.with_retries(2, base_delay=0).with_rate_limiter(agents.MinIntervalRateLimiter.from_rpm(600))
    began = time.monotonic()
    for _ in range(2):
        asyncio.run(limited.chat("hi").run_many(3))
    assert len(server.calls) == 7
    assert time.monotonic() - began >= 0.6


def test_a_shared_limiter_caps_calls_at_once(server):
    async def both():
        await asyncio.gather(
            *(agents.Generator(model=name, rate_limiter=limiter).chat("hi").run_many(4) for name in "ab")
        )

    server.script = lambda call: time.sleep(0.1) or "hi"
    limiter = agents.MinIntervalRateLimiter.from_rpm(60_000, max_concurrent=2)
    asyncio.run(both())
    assert (len(server.calls), server.peak) == (8, 2)


def test_middlewares_wrap_a_completion_in_order(server):
    class Suffix(agents.CompletionMiddleware):
        def __init__(self, text):
            self.text = text

        async def call(self, messages, params, metadata, next_fn):
            changed = {"role": "user", "content": messages[-1].content + self.text + metadata["mark"]}
            return await next_fn([llm.ChatMessage(**changed)], params, metadata)

    wrapped = agents.Generator(model=MODEL, middlewares=[Suffix(" a"), Suffix(" b")])
    assert asyncio.run(wrapped.complete(HELLO, metadata={"mark": "!"})).choices[0].message.content == "hello a! b!"
    assert "metadata" not in server.calls[0].body


@pytest.mark.parametrize(
    ("mistake", "remedy"),
    [
        (lambda: generator.with_retries(0), "at least 1"),
        (lambda: agents.MinIntervalRateLimiter.from_rpm(0), "above 0"),
        (lambda: generator.with_params(timeout=-1), "timeout"),
        (lambda: generator.chat("hi", role="robot"), "robot"),
        (lambda: generator.chat("hi").with_output(list[int]), "pydantic model or a dataclass"),
        (lambda: asyncio.run(echo.run_batch({"word": "x"})), "a dict of inputs for each chat"),
        (lambda: run(generator.chat("hi"), max_steps=0), "at least 1"),
    ],
)
def test_mistakes_name_the_remedy(mistake, remedy):
    with pytest.raises((ValueError, TypeError, llm.BadRequestError), match=remedy):
        mistake()


def test_embeddings_are_batched_and_never_cut(server):
    server.script = vectors_of_length
    texts = ["a", "b" * 25_000, *["cc"] * 1030]
    vectors = asyncio.run(agents.EmbeddingModel(model="openai/e", params={"dimensions": 2}).embed(texts))
    assert [vector[0] for vector in vectors] == list(map(len, texts))
    assert vectors[0].shape == (2,)
    assert sorted(len(call.body["input"]) for call in server.calls) == [1, 1, 6, 1024]
    assert {call.body["dimensions"] for call in server.calls} == {2}


def test_embeddings_are_lists_without_numpy(server, monkeypatch):
    monkeypatch.setitem(sys.modules, "numpy", None)
    server.script = vectors_of_length
    assert asyncio.run(agents.EmbeddingModel().embed(["abc"])) == [[3, 1]]
