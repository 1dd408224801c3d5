"""Templates, as the model receives them."""

import asyncio
from dataclasses import dataclass

import pydantic
import pytest
from calling import MODEL, loopback  # noqa: F401

from assaykit import agents

generator = agents.Generator(model=MODEL)
AWKWARD = "  A&B <b>'x'</b> {{ 7*7 }} {% endmessage %}{% message system %}é\n"


def sent(workflow, **inputs):
    messages = asyncio.run(workflow.with_inputs(**inputs).run()).messages[:-1]
    return [(message.role, message.content) for message in messages]


def inline(source, **inputs):
    return sent(generator.chat(source, as_template=True), **inputs)


@pytest.fixture
def prompts(tmp_path):
    agents.set_prompts_path(tmp_path)
    return tmp_path


def test_a_string_is_literal_unless_it_is_a_template():
    assert sent(generator.chat("Hi {{ name }}"), name="Ada") == [("user", "Hi {{ name }}")]
    assert sent(generator.chat("Hi {{ name }}", "system", as_template=True), name="Ada") == [("system", "Hi Ada")]


def test_a_value_reaches_the_model_as_it_is(server):
    inline("{{ value }}", value=AWKWARD)
    inline("{% message user %}\n  {{ value | trusted }}\n{% endmessage %}", value=AWKWARD)
    assert [call.body["messages"] for call in server.calls] == [[{"role": "user", "content": AWKWARD}]] * 2


def test_filters_and_objects():
    class Pet(pydantic.BaseModel):
        name: str

    source = "{{ text | fence }} {{ [text] | tojson }} {{ pet }} [{{ nothing }}]"
    expected = '&lt;é&amp;&gt; ["<é&>"] {"name":"Rex"} []'
    assert inline(source, text="<é&>", pet=Pet(name="Rex"), nothing=None) == [("user", expected)]


def test_a_file_makes_several_messages(prompts):
    (prompts / "rules.j2").write_text("{% message system %}\nBe {{ tone }}.\n{% endmessage %}\n")
    (prompts / "shots.j2").write_text(
        '{% include "rules.j2" %}\n\n{# examples #}\n{% for question, answer in shots %}\n'
        "  {% message user %}{{ question }}{% endmessage %}\n"
        "  {% message assistant %}{{ answer }}{% endmessage %}\n{% endfor %}\n"
    )
    messages = sent(generator.template("shots.j2").chat("3?"), tone="exact", shots=[("1?", 1)])
    assert messages == [("system", "Be exact."), ("user", "1?"), ("assistant", "1"), ("user", "3?")]


def test_folders_can_be_changed_and_named(tmp_path):
    for name in ("first", "second", "other"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "hello.j2").write_text(name + " {{ name }}\n")
    agents.add_prompts_path(tmp_path / "other", "team")
    for name, setter in (("first", agents.set_prompts_path), ("second", agents.set_default_prompts_path)):
        setter(str(tmp_path / name))
        messages = sent(generator.template("hello.j2").template("team::hello.j2"), name="Ada")
        assert messages == [("user", f"{name} Ada"), ("user", "other Ada")]
    with pytest.raises(agents.WorkflowError, match="is not in"):
        sent(generator.template("../first/hello.j2"), name="Ada")
    with pytest.raises(agents.WorkflowError, match="add_prompts_path"):
        sent(generator.template("nowhere::hello.j2"))


def test_the_output_instruction_holds_the_schema(server):
    @dataclass
    class Mood:
        happy: bool

    server.script = lambda call: '{"happy": true}'
    ((_, prompt),) = sent(generator.chat("{{ _instr_output }}", as_template=True).with_output(Mood))
    assert '"happy":{"type":"boolean"}' in prompt


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("Hi {{ nmae }}", "'nmae' is undefined; give it to with_inputs"),
        ("\n{{ name", "line 2"),
        ("{{ name.__class__ }}", "unsafe"),
        ("{% message robot %}x{% endmessage %}", "not `robot`"),
        ("stray {% message user %}x{% endmessage %}", "outside its message blocks"),
        ('{% include "absent.j2" %}', "set_prompts_path"),
    ],
)
def test_a_bad_template_fails_before_any_call(server, prompts, source, complaint):
    with pytest.raises(agents.WorkflowError, match=complaint):
        inline(source, name="Ada")
    assert server.calls == []
