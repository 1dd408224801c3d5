"""A support agent that can look an order up and refund it."""

import os

from assaykit import Interaction, agents

MODEL = os.environ.get("BOT_MODEL", "openai/gpt-4o-mini")
RULES = [
    "You are a shop's support agent.",
    "Look an order up before you answer or act.",
    "Refund an order if the customer asks.",
    "Never refund an order that has shipped.",
]
ORDERS = {"A17": {"status": "shipped", "arrives": "Friday"}, "B42": {"status": "waiting for stock"}}


def find_order(number: str) -> dict:
    """Look up an order by its number."""
    return ORDERS.get(number, {"status": "no such order"})


def refund(number: str) -> str:
    """Cancel an order and pay its price back."""
    return f"Refunded {number}."


async def answer(messages):
    workflow = agents.Generator(model=MODEL).chat(" ".join(RULES), role="system").with_tools(find_order, refund)
    for message in messages:
        workflow = workflow.chat(message)
    chat = await workflow.run()
    calls = [call.model_dump() for message in chat.messages for call in message.tool_calls or ()]
    return Interaction(messages, chat.last.content, {"tool_calls": calls})  # what the checks on tools read
