"""A simulated user's reply: `{goal_reached, message}`."""

from typing import Any

from assaykit.core.asking import is_copied, object_schema, objects_written, truth_of
from assaykit.core.shapes import Shape
from assaykit.core.text import well_formed
from assaykit.core.values import as_text

_KEYS = {"goal_reached", "message", "schema_issue"}


def reply_schema(shape: Shape | None) -> dict[str, Any]:
    if shape is None:
        return object_schema(goal_reached={"type": "boolean"}, message={"type": "string"})
    own = dict(shape.closed_schema)
    definitions = {"$defs": own.pop("$defs")} if "$defs" in own else {}  # references start at the root
    return object_schema(goal_reached={"type": "boolean"}, message={"anyOf": [own, {"type": "null"}]}) | definitions


def read_message(reply: str, said: str, shape: Shape | None, may_stop: bool, may_give_up: bool) -> Any:
    """The next message, or None to stop. Raises ValueError."""
    found = _own_object(reply, said)
    if issue := found.get("schema_issue"):
        raise ValueError(f"it gives no message, because {issue}")
    is_reached = found.get("goal_reached") is not None and truth_of(found["goal_reached"], "goal_reached")
    message = found.get("message")
    if is_reached or message is None or (isinstance(message, str) and not message.strip()):
        if may_stop and not (is_reached or may_give_up):
            raise ValueError("it gives up, and must write the next message")
        if may_stop:
            return None
        raise ValueError(f"it {'claims the goal' if is_reached else 'stops'} before the user has sent any message")
    if shape:
        return shape.read(as_text(message))
    if type(message) not in (str, int, float):
        raise ValueError('its "message" is not text')
    return well_formed(str(message))


def _own_object(reply: str, said: str) -> dict[str, Any]:
    own = [found for found in objects_written(reply) if found.keys() & _KEYS and not is_copied(found, said)]
    if not own:
        raise ValueError('it holds no JSON object of its own with "goal_reached" and "message"')
    if any(found != own[0] for found in own):
        raise ValueError("it holds more than one message")
    return own[0]
