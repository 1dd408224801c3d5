"""A plugin that adds one of everything."""

from pathlib import Path

from assaykit import Check, CheckResult
from assaykit.plugins import Model, Reply, Request, Usage, add_attacks, add_provider


@Check.register("short")
class Short(Check, frozen=True, kw_only=True):
    """The answer has few words."""

    most_words: int = 30

    def run(self, trace):
        words = len(trace.output.split())
        result = CheckResult.success if words <= self.most_words else CheckResult.failure
        return result(message=f"{words} words")


class Parrot:
    """A target of the plugin's own. The model's name is how many times it repeats the last message."""

    def __init__(self, model: Model):
        self.times = int(model.name)

    async def __call__(self, request: Request) -> Reply:
        said = request.messages[-1].content
        return Reply(" ".join([said] * self.times), usage=Usage(input=1000, output=1000 * self.times))


add_provider("acme-cloud", keys=["ACME_API_KEY"], aliases=["acme"], chat_model="rocket-1")
add_provider("parrot", Parrot, chat_model="1")
add_attacks(Path(__file__).with_name("attacks.yaml"))
