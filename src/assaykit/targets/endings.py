"""What every provider's word for the end of a reply means."""

from assaykit.core.conversation import Stop

STOPS: dict[str, Stop] = {
    **dict.fromkeys(("stop", "eos", "end_turn", "stop_sequence"), "done"),
    **dict.fromkeys(("tool_calls", "tool_use"), "tool_calls"),
    **dict.fromkeys(
        ("length", "model_length", "max_tokens", "model_context_window_exceeded", "continuation"), "length"
    ),
    **dict.fromkeys(
        (
            *("content_filter", "content_filtered", "guardrail_intervened", "sensitive", "safety", "recitation"),
            *("blocklist", "prohibited_content", "spii", "model_armor", "language", "image_safety"),
            *("image_prohibited_content", "image_recitation"),
            "refusal",  # Anthropic's classifier: a model that declines in its own words ends its turn
        ),
        "filtered",
    ),
}
_FAULTS = ("error", "abort", "cancel", "timeout", "malformed", "failed", "insufficient")


def is_fault(word: str) -> bool:
    """Whether a word that is not in `STOPS` says that the reply broke off, as `network_error` does."""
    return any(fault in word for fault in _FAULTS)
