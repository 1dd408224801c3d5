"""The table of providers: where each lives, its variables and its default models."""

from typing import NamedTuple

from assaykit.core.conversation import Target
from assaykit.core.model import Model


class Provider(NamedTuple):
    chat_model: str
    embedding_model: str | None = None
    base_url: str = ""
    key_variable: str | None = None
    url_variable: str | None = None
    organization_variables: tuple[str, ...] = ()
    timeout_s: float = 60
    most_calls: int | None = None  # at once, where that is known
    free: bool = False


PROVIDERS = {
    "openai": Provider(
        chat_model="gpt-6-luna",
        embedding_model="text-embedding-3-small",
        base_url="https://api.openai.com/v1",
        key_variable="OPENAI_API_KEY",
        url_variable="OPENAI_BASE_URL",
        organization_variables=("OPENAI_ORGANIZATION", "OPENAI_ORG_ID"),
    ),
    "local": Provider(chat_model="HuggingFaceTB/SmolLM2-135M-Instruct", timeout_s=600, most_calls=1, free=True),
}
DEFAULT_PROVIDER = "openai"
DEFAULT_RETRIES = 2

# Names that files may hold, and that this version cannot call.
UNAVAILABLE = (
    *("azure-openai", "vercel-ai", "anthropic", "google", "gemini", "mistral", "cohere", "huggingface", "ollama"),
    *("bedrock", "langchain", "deepagents", "custom"),
)
KNOWN = (*PROVIDERS, *UNAVAILABLE)


def known_name(provider: str) -> str:
    return provider.lower()


def split_model(text: str) -> tuple[str | None, str]:
    """`provider:model` or `provider/model` as its two parts. Any other name is a model's, whole."""
    for separator in ":/":
        provider, found, name = text.partition(separator)
        if found and provider in KNOWN:
            return provider, name
    return None, text


def connect(model: Model) -> Target:
    """The bare target for `model`. For a local model this loads the weights."""
    if model.provider == "local":
        from assaykit.targets.local import LocalModel

        return LocalModel(model.name)
    from assaykit.targets.openai import ChatCompletions, Embeddings

    return Embeddings(model) if model.embeds else ChatCompletions(model)
