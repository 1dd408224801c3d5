"""Stands in for the writer, the judge and an application's model, by matching words. It is told no verdict."""

import json
import re
import zlib

from scripted import embeddings, ruling, rulings

UNKNOWN = "I do not know."


def words(text):
    return re.findall(r"\w+", text.lower())


def fenced_in(text, title):
    return re.findall(rf"(?s)(?:^|\n\n){title}[^\n]*:\n<data-(?:\w+)>\n(.*?)\n</data-\w{{16}}>", text)


def fenced(call, title):
    return fenced_in(call.prompt, title)


def items_of(call):
    return re.split(r"(?m)^Item \d+ of \d+:\n", call.prompt)[1:]


def role_of(call):
    if not call.prompt:
        return "embedder"
    system = call.body["messages"][0]["content"]
    openings = {"You write a test": "writer", "You check a question": "absence", "You answer questions": "bot"}
    openings |= {"You check test questions": "support"}
    return next((role for opening, role in openings.items() if system.startswith(opening)), "judge")


def keys_of(call):
    return re.search(r"The keys:\n(.*)", call.prompt)[1].split(", ")


def facts_in(passage):
    sentences = re.split(r"(?<=[.!?])\s+|\n\n|\n(?=[|-])", passage.split("\n\n", 1)[-1])
    return sorted((" ".join(each.split()) for each in sentences), key=lambda each: abs(len(words(each)) - 16))


def written(call):
    """Each question is its fact's words in another order, and each answer is the fact."""
    passages, keys = fenced(call, "Passage"), keys_of(call)
    attempt = int((re.findall(r"This is question (\d+)", call.prompt) or [1])[0]) - 1
    own, other = facts_in(passages[0]), facts_in(passages[-1])
    first, second = own[attempt % len(own)], other[(attempt + (len(passages) == 1)) % len(other)]
    asked, further = (" ".join(words(fact)[::-1]) + "?" for fact in (first, second))
    if not re.search(r"Its language.*\nen\n", call.prompt):  # it has no other language than leaving English out
        asked, further = (" ".join(each for each in words(text) if len(each) > 4) + "?" for text in (asked, further))
    fields = {"quote": first, "question": asked, "answer": first, "premise": f"It is false that {first}"}
    fields |= {"second_quote": second, "follow_up": further, "second_answer": second, "keywords": "none"}
    if "keywords" in keys:
        chance = zlib.crc32(call.prompt.encode())
        fields["question"] = f"zeppelin{chance:x} {chance}?"
    elif "second_quote" in keys and "follow_up" not in keys:
        fields |= {"question": f"{asked} {further}", "answer": f"{first} {second}"}
    return {key: fields[key] for key in keys}


def covers(text, wanted):
    return len(set(words(wanted)) & set(words(text))) >= 0.95 * len(set(words(wanted)))


def is_proved(item):
    quotes = fenced_in(item, "Its quotes")
    is_true = any(covers(quotes[0], premise) for premise in fenced_in(item, "Its premise"))
    return not is_true and all(map(covers, quotes, fenced_in(item, "Its reference")))


def read_out(question, excerpts):
    """The stretch of the excerpts that has the words of each thing that is asked."""
    held, found = excerpts.split(), []
    for part in filter(words, question.split("?")):
        size = len(part.split()) + 8
        stretches = (" ".join(held[at : at + size]) for at in range(0, len(held), 4))
        found += [next((each for each in stretches if covers(each, part)), UNKNOWN)]
    return " ".join(found)


def vector_of(text, size=64):
    vector = [0.0] * size
    for word in words(text):
        vector[zlib.crc32(word.encode()) % size] += 1
    return vector


def script(call):
    match role_of(call):
        case "embedder":
            return embeddings(*map(vector_of, call.body["input"]))
        case "writer":
            return json.dumps(written(call))
        case "absence":
            return ruling(not covers(" ".join(fenced(call, "Passage")), fenced(call, "The question")[0]))
        case "support":
            return rulings(*map(is_proved, items_of(call)))
        case "bot":
            return read_out(call.prompt, call.body["messages"][0]["content"])
    if not call.is_judge:
        return UNKNOWN
    reference, answer = fenced(call, "The reference"), fenced(call, "The answer")
    if not reference:
        return ruling(answer[0].startswith(UNKNOWN))
    return ruling(covers(answer[0] if answer else " ".join(fenced(call, "Passage")), reference[0]))
