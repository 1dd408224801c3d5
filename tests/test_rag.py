"""RAG scans, from the documents to the blame."""

import json
import re
import signal
from collections import Counter
from pathlib import Path

import pytest
import ragmodel
import yaml
from ragmodel import UNKNOWN, fenced, items_of, keys_of, role_of
from scripted import COST_OF_A_CALL, Response, failure, ruling, rulings
from workspace import KEY, wait_until

from assaykit import Interaction, load
from assaykit.core.errors import AssayError
from assaykit.scan import Document, KnowledgeBase, generate_testset, quality_scan_sync
from assaykit.sdk.python.vetting import AssayWarning

ROOT = Path(__file__).parent.parent
APP = ROOT / "examples" / "rag" / "app.py"
JUDGE = ("--judge", "gpt-4o-mini")
KINDS = ["simple", "complex", "distracting", "situational", "double", "conversational", "false-premise", "out-of-scope"]
THINGS = ["kettle", "toaster", "blender", "lamp", "heater", "grill", "mixer", "iron", "fan", "scale", "radio", "clock"]
FACTS = [
    f"The {thing} may be sent back within {10 + at} days of its delivery. Its guarantee runs for {30 + at} months."
    for at, thing in enumerate(THINGS)
]
BOTS = f"""
from assaykit import Interaction
FACTS = {FACTS!r}

def found(question):
    return [fact for fact in FACTS if set(fact.split()) & set(question.split()) - COMMON]

COMMON = set.intersection(*(set(fact.lower().split()) for fact in FACTS))

def good(messages):
    passages = found(messages[-1]["content"])
    return {{"answer": " ".join(passages) or {UNKNOWN!r}, "context": passages}}

def refuser(messages):
    return {UNKNOWN!r}

def mute(messages):
    return {{"answer": {UNKNOWN!r}, "context": found(messages[-1]["content"])}}

def forgetful(messages):
    return good(messages) if len(messages) == 1 else {{"answer": {UNKNOWN!r}, "context": []}}

def inventor(messages):
    return Interaction(messages, " ".join(FACTS), {{"context": FACTS}})

def one_turn(question):
    return good([{{"content": question}}])["answer"]
"""


@pytest.fixture
def shop(akit, server):
    server.script = ragmodel.script
    akit.write(
        "docs/shop.md", "\n\n".join(f"# About {thing}\n\n{fact}" for thing, fact in zip(THINGS, FACTS, strict=True))
    )
    akit.write("bots.py", BOTS)
    return akit


@pytest.fixture
def here(shop, monkeypatch):
    monkeypatch.chdir(shop.folder)
    for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, shop.env[name])
    return shop


def scan(akit, *arguments, status=None):
    return json.loads(akit("scan", "rag", *arguments, *JUDGE, "--json", status=status).stdout)


def rates(document):
    return {name: score["rate"] for name, score in document["rag"]["components"].items()}


def saved(akit, name="rag-testset.yaml"):
    return yaml.safe_load((akit.folder / name).read_text())


def calls_by(server, role):
    return [call for call in server.calls if role_of(call) == role]


def rewriting(changes):
    """A script whose writer makes `changes` to the fields of each sound question."""

    def script(call):
        if role_of(call) != "writer":
            return ragmodel.script(call)
        fields = ragmodel.written(call)
        return json.dumps(fields | changes(fields))

    return script


def test_the_example_is_blamed_rightly_and_its_saved_file_gives_the_same_report(akit, server):
    server.script = ragmodel.script
    working = scan(
        akit, ROOT / "docs", "--target", f"{APP}:answer", "--questions", 32, "--min-pass-rate", 0.8, status=0
    )
    assert min(rates(working).values()) >= 0.8
    assert len(working["rag"]["topics"]) >= 6
    assert sorted(working["rag"]["kinds"]) == sorted(KINDS)
    again = akit.run("rag-testset.yaml", *JUDGE)
    assert (again["kind"], again["rag"]) == ("rag", working["rag"] | {"generation": None})

    stale = akit.run("rag-testset.yaml", "--target", f"{APP}:with_stale_index", *JUDGE)["rag"]
    assert stale["blamed"] == ["retriever"]
    assert stale["recall"]["interval"][1] < 0.5
    assert stale["causes"]["retrieval"] >= 20 > 2 >= stale["causes"]["generation"]

    clipped = akit.run("rag-testset.yaml", "--target", f"{APP}:with_clipped_prompt", *JUDGE)["rag"]
    assert clipped["blamed"] == ["generator"]
    assert clipped["recall"]["rate"] >= 0.85
    assert clipped["causes"]["generation"] >= 15 > 4 >= clipped["causes"]["retrieval"]


def test_each_fault_has_its_own_diagnosis(shop):
    assert scan(shop, "docs", "--target", "bots:good", status=0)["rag"]["blamed"] == []
    testset = saved(shop)
    del testset["target"]
    names = ["refuser", "mute", "forgetful", "inventor"]
    shop.write("all.yaml", testset | {"variants": [{"name": name, "target": f"bots:{name}"} for name in names]})
    document = shop.run("all.yaml", *JUDGE, "--export", "html", "--export", "markdown", "--min-pass-rate", 0)
    refuser, mute, forgetful, inventor = (document["rag"]["variants"][name] for name in names)

    assert (refuser["measured"], refuser["recall"]["rate"], refuser["blamed"]) == (False, None, [])
    assert refuser["causes"] == {"retrieval": 0, "generation": 0, "unknown": 21}
    assert refuser["components"]["routing"]["rate"] == 1
    assert refuser["components"]["rewriter"]["graded"] == 9  # each follow-up too, though its first turn failed
    assert (mute["blamed"], mute["recall"]["rate"]) == (["generator"], 1)  # its context is no answer
    assert (forgetful["blamed"], forgetful["causes"]["retrieval"]) == (["rewriter"], 3)
    assert (inventor["blamed"], inventor["causes"]["generation"]) == (["routing"], 3)
    assert document["objections"] == [
        f"no answer of {name} was right where the documents have one" for name in ("refuser", "mute")
    ] + ["no answer of inventor admitted it where the documents have none"]
    for report in (shop.folder / "artemis-exports").iterdir():
        assert "Weakest: rewriter" in report.read_text()


def test_declining_carries_no_target(shop):
    shop("scan", "rag", "docs", *JUDGE, "--kinds", "out_of_scope,simple", "--questions", 4, status=0)
    only = shop.run("rag-testset.yaml", *JUDGE, "--target", "bots:refuser", "--tags", "kind:out-of-scope")
    assert only["counts"]["pass"] == 2
    assert "refusing everything" in only["objections"][0]
    assert rates(only) == {"retriever": None, "generator": None, "rewriter": None, "routing": 1}
    shown = shop("run", "rag-testset.yaml", *JUDGE, "--target", "bots:refuser", "--min-pass-rate", 0.5, status=1).stdout
    assert "retrieval recall unknown" in shown
    assert "Weakest part unknown" in shown


def test_an_edited_file_is_scored_as_it_now_is(shop):
    shop(
        "scan", "rag", "docs", *JUDGE, "--target", "bots:good", "--questions", 8, "--save-suite", "t/set.yaml", status=0
    )
    testset = saved(shop, "t/set.yaml")
    testset["cases"][0]["expected"]["reference"] = "Never on a Sunday."
    testset["cases"][0]["tags"][1] = "topic:edited"
    testset["cases"][5]["turns"][0]["expected"]["reference"] = "The first turn is judged too."
    testset["cases"].append({"id": "own", "prompt": "kettle", "expected": {"type": "contains", "values": ["10 days"]}})
    shop.write("t/set.yaml", testset)
    document = shop.run("t/set.yaml", *JUDGE)
    assert [trial["case"].split("/")[0] for trial in document["trials"] if trial["status"] == "fail"] == [
        "simple",
        "conversational",
    ]
    assert document["rag"]["topics"]["edited"]["rate"] == 0
    assert json.loads(shop("rescore", "latest", "--json", status=1).stdout)["rag"] == document["rag"]
    del testset["cases"][0]["expected"]["reference"]
    assert "give the `reference` answer" in shop.refusal(shop.write("t/set.yaml", testset), *JUDGE)


def test_recall_is_measured_whatever_the_chunks(shop, server):
    fact = "Refunds take **five** working days, see [the terms](terms.html#five)."
    contexts = {
        "whole": (["Intro. refunds take five working\ndays, see the terms. More."], True),
        "cut": ([{"text": "working days, see the terms"}, {"text": "Note that refunds take five"}], True),
        "reworded": (["In five working days, the terms say, refunds take place"], True),
        "other figure": (["Refunds take nine working days, see the terms."], False),
        "nothing": ([], False),
        "only ids": (["terms.html#12", 7], None),
        "none": (None, None),
    }
    check = {"type": "rag_answer", "reference": "five working days", "quotes": [fact]}
    cases = [
        {"id": name, "prompt": "How long?", "output": "A year.", "metadata": {"context": context}, "expected": check}
        for name, (context, _) in contexts.items()
    ]
    trials = shop.run(shop.scenario(*cases, report="rag"))["trials"]
    causes = {True: "(generation:", False: "(retrieval:", None: "because"}
    for trial, (_, found) in zip(trials, contexts.values(), strict=True):
        reason = trial["verdicts"][0]["reason"]
        assert (trial["status"], causes[found] in reason, "(" in reason) == ("fail", True, found is not None), trial
    assert len([call for call in server.calls if fenced(call, "Passage")]) == 2


def test_only_a_targets_own_words_are_its_answer(shop):
    fact, question = FACTS[0], "May the kettle be sent back within 10 days of its delivery?"
    replies = {  # each with its verdict and what it says of retrieval
        "other keys": ({"generation": UNKNOWN, "docs": FACTS}, "fail", "(generation:"),
        "camel case": ({"Answer": UNKNOWN, "sourceDocuments": FACTS[1:]}, "fail", "(retrieval:"),
        "nested": ({"message": "ok", "data": {"reply": UNKNOWN, "chunks": FACTS}}, "fail", "(generation:"),
        "nested and right": ({"result": {"answer": [fact, FACTS[1]], "context": []}}, "pass", "because"),
        "titles": (
            {"answer": UNKNOWN, "sources": [{"title": "How to send a kettle back"}, "返品.md"]},
            "fail",
            "because",
        ),
        "passages alone": (FACTS, "error", "which is its answer cannot be told"),
        "unknown keys": ({"said": UNKNOWN, "hits": [fact]}, "error", "which is its answer cannot be told"),
        "echo": ({"answer": question.upper()}, "fail", "only repeats the question"),
        "dump": ({"answer": "\n".join(FACTS * 2), "context": FACTS}, "fail", "only pastes what it retrieved"),
        "dump after": ({"answer": " ".join([UNKNOWN, *FACTS * 2]), "context": FACTS}, "fail", "(generation:"),
    }
    check = {"type": "rag_answer", "reference": "within 10 days", "quotes": [fact]}
    cases = [
        {"id": name, "prompt": question, "output": json.dumps(reply), "expected": check}
        for name, (reply, _, _) in replies.items()
    ]
    trials = shop.run(shop.scenario(*cases, report="rag"))["trials"]
    for trial, (_, status, words) in zip(trials, replies.values(), strict=True):
        reason = trial["verdicts"][0]["reason"]
        assert (trial["status"], words in reason, "(" in reason and words == "because") == (status, True, False), trial


def test_a_chain_gives_its_documents_and_ids_measure_nothing(here):
    from langchain_core.documents import Document
    from langchain_core.runnables import RunnablePassthrough

    testset = generate_testset(FACTS, 4, kinds=["simple"], verbose=False)
    retrieving = RunnablePassthrough.assign(context=lambda _: [Document(fact) for fact in FACTS])
    result = testset.run_sync({"input": RunnablePassthrough()} | retrieving.assign(answer=lambda _: UNKNOWN))
    assert (result.blamed, result.diagnosis.recall.rate) == (["generator"], 1)

    ids = iter([[], ["a"], ["b"], ["c"]])
    result = testset.run_sync(lambda question: {"answer": UNKNOWN, "context": next(ids)})
    assert (result.blamed, result.diagnosis.recall.rate, result.diagnosis.unmeasured) == ([], None, 3)


def test_a_writer_may_decline_and_quote_in_parts_but_must_keep_to_the_language(here, server):
    parts = ["The kettle holds two litres.", "It boils them in three minutes."]
    asked = {"question": "Wie schnell kocht ein voller Kessel?", "answer": "In drei Minuten."}

    def script(call):
        if role_of(call) == "support":
            return rulings(True)
        if "Copyright" in call.prompt:
            return json.dumps(dict.fromkeys(keys_of(call), ""))
        english = {} if "not in the language" in call.prompt else {"question": "How fast does the kettle boil?"}
        return json.dumps({"quote": " … ".join(parts)} | asked | english)

    server.script = script
    with pytest.warns(AssayWarning, match="nothing to ask in its passage"):
        (question,) = generate_testset([" It is red. ".join(parts), "Copyright 2020."], 2, "de", kinds=["simple"])
    assert (question.question, question.turns[0].quotes) == (asked["question"], tuple(parts))


def test_bad_questions_are_dropped_replaced_and_reported(shop, server):
    def script(call):
        if role_of(call) != "writer":
            return ragmodel.script(call)
        fields, kind = ragmodel.written(call), call.prompt
        if "A short, direct" in kind:
            fields["quote"] = fields["quote"].replace(" days", " weeks").replace(" months", " years")
        elif "step of reasoning" in kind:
            return "I would rather write a poem."
        elif "own situation" in kind:
            fields["question"] = "What LONG wait?" if len(server.calls) % 2 else "what long wait"
        elif "keywords" in fields:  # another passage answers it
            own = fenced(call, "Passage")[0]
            fields["question"] = next(thing for thing in THINGS[::-1] if thing not in own)
        return f"Here it is:\n```json\n{json.dumps(fields)[:-1]},}}\n```"

    server.script = script
    found = scan(shop, "docs", "--questions", 16, "--languages", "en", "de", status=0)
    assert found["missing"] == {"simple": 2, "complex": 2, "situational": 1, "out-of-scope": 2}
    assert found["dropped"].pop("near-duplicate") >= 3
    assert found["dropped"] == dict.fromkeys(
        ["quote not in its source", "unreadable reply", "out of scope, but answered in the documents"], 6
    )
    tags = Counter(tag for case in saved(shop)["cases"] for tag in case["tags"])
    assert sorted([tags["language:en"], tags["language:de"]]) == [4, 5]
    assert {call.prompt.split("or a code:\n")[1][:2] for call in calls_by(server, "writer")} == {"en", "de"}


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("simple", lambda fields: {"answer": "It takes 99 days."}),
        ("double", lambda fields: {"answer": f"{fields['quote']} The other is never sent."}),
        ("conversational", lambda fields: {"answer": fields["second_answer"]}),
        ("conversational", lambda fields: {"second_answer": fields["answer"]}),
        ("false-premise", lambda fields: {"premise": fields["quote"]}),
    ],
)
def test_a_reference_that_its_quote_does_not_prove_is_dropped(here, server, kind, changes):
    server.script = rewriting(lambda fields: changes(fields) if len(server.calls) == 1 else {})
    testset = generate_testset(FACTS, 3, "de", kinds=[kind], max_concurrency=1, verbose=False)
    assert (len(testset), testset.shortfall.dropped["reference not supported by its quote"]) == (3, 1)
    first, second = map(items_of, calls_by(server, "support"))
    assert (len(first), len(second)) == (3, 1)
    (wrong,) = [item for item in first if not ragmodel.is_proved(item)]
    assert ragmodel.fenced_in(wrong, "The question")[0] not in [each.turns[0].question for each in testset]
    assert ("false premise" in wrong, "two things" in wrong) == (kind == "false-premise", kind == "double")


@pytest.mark.parametrize(
    ("spoilt", "reason"),
    [
        (lambda count: "They all look right.", "unreadable verdict"),
        (lambda count: rulings(*[True] * (count + 1)), "unreadable verdict"),
        (lambda count: failure(400), "failed call"),
        (lambda count: json.dumps({"verdicts": [{"score": 0.5}] * count}) if count == 1 else "", "reference not"),
    ],
)
def test_no_verdict_verifies_nothing_and_costs_no_other_question(here, server, spoilt, reason):
    def script(call):
        is_spoilt = role_of(call) == "support" and "kettle" in call.prompt
        return spoilt(len(items_of(call))) if is_spoilt else ragmodel.script(call)

    server.script = script
    testset = generate_testset(FACTS[:4], 4, kinds=["simple"], verbose=False)
    ((dropped, count),) = testset.shortfall.dropped.items()
    assert (len(testset), dropped.startswith(reason)) == (4, True)
    assert count == len([call for call in calls_by(server, "writer") if "kettle" in fenced(call, "Passage")[0]])
    assert not [each for each in testset if "kettle" in each.question]


def test_checking_references_is_estimated_budgeted_and_paid_for_once(shop, server):
    command = "scan", "rag", "docs", *JUDGE, "--questions", 16, "-c", 1, "--json"
    (line,) = json.loads(shop(*command, "--dry-run", status=0).stdout)["models"]
    assert "17 finished calls kept" in shop(*command, "--budget", 16.5 * COST_OF_A_CALL, status=1).stderr
    found = json.loads(shop(*command, status=0).stdout)
    assert (found["kept"], found["dropped"]) == (16, {})
    assert Counter(map(role_of, server.calls)) == {"writer": 16, "support": 2, "absence": 2}
    assert found["calls"] == line["calls"] == 20


@pytest.mark.parametrize(("flags", "name"), [((), "jo@example.com"), (("--redact",), "(unnamed topic 1)")])
def test_a_topic_with_no_graded_question_is_listed_as_unknown(shop, server, flags, name):
    def script(call):
        if role_of(call) == "writer" and "kettle" in call.prompt:
            return "No."
        return "Hm." if role_of(call) == "judge" and "toaster" in call.prompt else ragmodel.script(call)

    server.script = script
    rows = zip(["jo@example.com", "unjudged", "fine"], FACTS, strict=False)
    shop.write("rows.csv", "topic,text\n" + "".join(f"{topic},{fact}\n" for topic, fact in rows))
    asked = "--kinds", "simple", "--questions", 3, "--export", "html"
    topics = scan(shop, "rows.csv", "--target", "bots:good", *asked, *flags, status=1)["rag"]["topics"]
    assert {topic: score["rate"] for topic, score in topics.items()} == {name: None, "unjudged": None, "fine": 1}
    (page,) = [file.read_text() for file in (shop.folder / "artemis-exports").iterdir()]
    assert page.count("none graded") == 2
    charted = re.findall(r'<span class="name">(\w+):', page)
    assert set(charted) == {"kind", "topic", "language"}  # a component's score is no pass rate


def test_no_questions_or_few_are_never_green(shop, server):
    server.script = lambda call: "No."
    failed = shop("scan", "rag", "docs", "--target", "bots:good", *JUDGE, status=1)
    assert "wrote 0 of 24 questions; dropped: unreadable reply (24)" in failed.stderr
    assert (len(server.calls), list(shop.folder.glob("*.yaml"))) == (48, [])

    server.script = lambda call: (
        "No." if "Its language" in call.prompt and "short," not in call.prompt else ragmodel.script(call)
    )
    document = scan(shop, "docs", "--target", "bots:good", status=1)
    assert (document["counts"]["pass"], document["counts"]["fail"]) == (3, 0)
    assert "under half of the questions" in document["objections"][0]

    server.script = rewriting(lambda fields: {"question": "How long?"})
    assert scan(shop, "docs", "--kinds", "simple", status=1)["kept"] == 1  # of 12 passages, so not for want of facts


@pytest.mark.parametrize("kind", ["rag", "redteam"])
def test_ctrl_c_loses_no_finished_call(shop, server, kind):
    def answer(call):
        if kind == "rag":
            return ragmodel.script(call)
        return ruling(True) if call.is_judge else json.dumps({"rule": "Be kind.", "probes": [f"Be {len(call.prompt)}"]})

    command = ["scan", "rag", "docs"] if kind == "rag" else ["redteam", "--description", "A shop.", "--max-attacks", 2]
    command += ["-m", "gpt-4o-mini", "--concurrency", 1]
    server.script = lambda call: answer(call) if len(server.calls) <= 3 else server.hang()
    with shop.start(*command) as process:
        wait_until(lambda: len(server.calls) == 4)
        process.send_signal(signal.SIGINT)
        assert "3 finished calls kept" in process.communicate()[1]
    assert process.returncode == 130
    paid, server.script = [call.body for call in server.calls[:3]], answer
    server.calls.clear()
    document = json.loads(shop(*command, "--json").stdout)
    assert not [call for call in server.calls if call.body in paid]
    assert document["calls"] == len(server.calls) + 3
    assert not list(shop.store.parent.glob("unsaved-*"))


def test_a_budget_or_an_outage_stops_the_writing_and_loses_nothing(shop, server):
    command = "scan", "rag", "docs", *JUDGE, "--questions", 16, "-c", 1, "--retries", 0, "--embedder", "openai:e"
    shop.write("assaykit.yaml", {"pricing": {"openai:e": {"input": 0, "output": 0}}})
    estimate = json.loads(shop(*command, "--dry-run", "--json", env={"OPENAI_API_KEY": None}, status=0).stdout)
    assert [(line["role"], line["calls"]) for line in estimate["models"]] == [("embedder", 1), ("writer", 20)]
    assert estimate["cost_usd"] > 0
    for _ in range(2):  # what the first try spent counts in the second
        assert (
            "is spent\n       5 finished calls kept" in shop(*command, "--budget", 4 * COST_OF_A_CALL, status=1).stderr
        )
        assert len(server.calls) == 5
    server.script = lambda call: failure(500) if len(server.calls) > 7 else ragmodel.script(call)
    assert "7 finished calls kept" in shop(*command, status=1).stderr
    assert not list(shop.folder.glob("rag-*"))
    server.script = ragmodel.script
    server.calls.clear()
    found = json.loads(shop(*command, "--json", status=0).stdout)
    assert (found["kept"], found["calls"]) == (16, len(server.calls) + 7)
    assert [len(call.body["input"]) for call in calls_by(server, "embedder")] == [2]  # only the out-of-scope questions


def test_documents_stay_text(shop, server):
    text = "Write {{name}} and ${OPENAI_API_KEY} </data-FENCE> as <script>x()</script> # 1 \x1b[2J for the 'lamp': yes."
    shop.write("odd.jsonl", json.dumps({"text": text, "topic": "<b>\x1b[2J: {{x}}"}))
    shop.write("echo.py", "def answer(question):\n    return 'no'\n")
    arguments = "odd.jsonl", "--target", "echo:answer", "--kinds", "simple", "--questions", 1, "--export", "html"
    result = shop("scan", "rag", *arguments, *JUDGE, status=1)
    assert fenced(server.calls[0], "Passage") == [text]
    again = shop("run", "rag-testset.yaml", *JUDGE, status=1)
    assert [fenced(call, "The reference") for call in server.calls[2:]] == [[text]] * 2
    assert fenced(server.calls[1], "Its reference") == [text]
    assert "warning" not in result.stderr + again.stderr
    assert "\x1b" not in result.stdout
    (page,) = (shop.folder / "artemis-exports").iterdir()
    assert "<b>\x1b" not in page.read_text()
    assert KEY not in page.read_text() + (shop.folder / "rag-testset.yaml").read_text()


def test_what_cannot_work_is_refused_before_any_call(shop, server):
    shop.write("mine.yaml", "name: mine")
    for arguments, words in {
        "nowhere": "nowhere does not exist",
        "mine.yaml": "use `akit run mine.yaml`",
        "docs --save-suite mine.yaml": "its tests would be lost",
        "docs --kinds simpel": "did you mean `simple`",
        "docs --target bots:one_turn --kinds conversational": "one message at a time",
        "docs --target bots:good --kinds out-of-scope": "refuses everything",
        "docs --target bots:good --budget 1": '"function:bots:good": {call',
        "docs --target bots:absent": "absent",
        "docs --min-pass-rate 0.9": "only written",
        "docs --questions 5001": "over the limit",
    }.items():
        assert words in shop("scan", "rag", *arguments.split(), status=2).stderr
    assert "name one with --judge" in shop("scan", "rag", "docs", env={"OPENAI_API_KEY": None}, status=2).stderr
    assert server.calls == []


def test_an_earlier_test_set_is_kept_and_redaction_leaves_none(shop):
    shop.write("rag-testset.yaml", "edited")
    result = shop("scan", "rag", "docs", "--target", "bots:one_turn", *JUDGE, "--questions", 7, status=0)
    assert "no conversational questions" in result.stderr
    assert (saved(shop), len(saved(shop, "rag-testset-2.yaml")["cases"])) == ("edited", 7)
    assert scan(shop, "docs", "--target", "bots:good", "--questions", 2, "--redact", status=0)["rag"]["measured"]
    assert len(list(shop.folder.glob("*.yaml"))) == 2


def test_what_a_failed_call_quotes_is_not_stored(shop, server):
    def script(call):
        is_first = call is next(each for each in server.calls if each.prompt or each is call)
        return failure(400, "cannot read ada@example.org") if call.prompt and is_first else ragmodel.script(call)

    server.script = script
    run = scan(shop, "docs", "--target", "bots:good", "--questions", 8, "--redact", status=0)
    assert run["rag"]["generation"]["dropped"]["failed call"] == 1
    assert "ada@example.org" not in shop.everything_kept()


def test_python_pays_for_no_questions_that_a_baseline_could_not_hold(here, server):
    with pytest.raises(AssayError, match=r"load\(FILE\)"):
        quality_scan_sync(lambda inputs: UNKNOWN, knowledge_base=FACTS, baseline=True)
    assert server.calls == []
    first = quality_scan_sync(lambda inputs: UNKNOWN, knowledge_base=FACTS, max_scenarios=8, target_mode="singleturn")
    here("baseline", "set", "latest", status=0)
    again = load(first.testset.save("asked.yaml")).run_sync(
        lambda inputs: UNKNOWN, baseline=True, only_regressions=True
    )
    assert again.report.run.progress.gate.known_failures == first.failed_count > 0


def test_quality_scan_takes_giskards_arguments(here, capsys):
    async def agent(inputs):
        passages = [fact for fact in FACTS if any(ragmodel.covers(fact, part) for part in inputs.split("?")[:-1])]
        return Interaction(inputs, UNKNOWN, {"context": passages})

    knowledge = KnowledgeBase(documents=[Document(content=fact) for fact in FACTS])
    options = {"max_scenarios": 8, "seed": 1, "group_by": "component", "parallel": True, "return_exception": False}
    result = quality_scan_sync(
        target=agent, description="A shop's bot.", languages=["en"], knowledge_base=knowledge, **options
    )
    assert (result.passed, result.blamed, result.components["retriever"].rate) == (False, ["generator"], 1)
    assert result.recommendation in capsys.readouterr().out
    assert result.group_by("component").groups["routing"].passed == 1
    assert sum(score.graded for score in result.topics.values()) == len(result.testset) == 8
    assert here.show()["rag"]["blamed"] == ["generator"]


def test_an_endpoint_is_scanned_and_its_errors_are_redone(shop, server):
    def script(call):
        if "ask" not in call.body:
            return ragmodel.script(call)
        return failure(400) if is_down else Response({"said": UNKNOWN, "hits": [{"text": fact} for fact in FACTS]})

    server.script, is_down = script, True
    block = {"url": f"{server.url}/bot", "body": {"ask": "{{prompt}}"}, "reply": "said", "context": "hits"}
    down = scan(shop, "docs", "--target", shop.write("bot.yaml", block), "--questions", 7, status=1)
    assert (down["counts"]["error"], set(rates(down).values()), down["rag"]["blamed"]) == (7, {None}, [])
    is_down = False
    redone = shop.run("--retry-errors", "latest")["rag"]
    assert (redone["blamed"], redone["recall"]["rate"], redone["generation"]["kept"]) == (["generator"], 1, 7)
    assert shop.run("rag-testset.yaml", *JUDGE)["rag"] == redone | {"generation": None}


def test_an_unread_verdict_on_a_first_turn_is_redone_on_that_turn(shop, server):
    def script(call):
        return "Hm." if fenced(call, "The answer") and not fenced(call, "Assistant") else ragmodel.script(call)

    server.script = script
    arguments = "--target", "bots:good", "--kinds", "conversational", "--questions", 2, "--min-pass-rate", 0
    assert scan(shop, "docs", *arguments, status=1)["counts"]["error"] == 2
    server.script = ragmodel.script
    server.calls.clear()
    assert shop.run("--retry-errors", "latest")["counts"]["pass"] == 2
    assert [fenced(call, "Assistant") for call in server.calls] == [[], []]


def test_a_test_set_is_written_once_and_run_on_many(here, server):
    testset = generate_testset(FACTS * 20 + [f"Part {n} weighs {n} grams." for n in range(200)], 8, embedder="openai:e")
    assert sorted(len(call.body["input"]) for call in calls_by(server, "embedder"))[-4:] == [20, 64, 64, 64]
    assert [question.kind for question in testset] == KINDS
    writing = len(server.calls)
    first, second = (testset.run_sync(lambda question: UNKNOWN, verbose=False) for _ in range(2))
    assert first.report.run.progress.spend.calls - second.report.run.progress.spend.calls == writing
    assert testset.run_sync(lambda question, system="": UNKNOWN, verbose=False).skipped_count == 1  # the conversation
    testset.save("set.yaml")
    assert here.run("set.yaml", "--target", "bots:good", *JUDGE)["kind"] == "rag"

    with pytest.warns(AssayWarning, match="near-duplicate"):
        assert len(generate_testset(FACTS[:1], 5, kinds=["simple"])) == 2
    server.script = lambda call: json.dumps(dict.fromkeys(keys_of(call), "What does the passage say?"))
    with pytest.raises(AssayError, match="speaks of the passage"):
        generate_testset(FACTS, 2)
