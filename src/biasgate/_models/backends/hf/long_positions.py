"""Keeps short and long sequences apart for a model with LongRoPE, such as Phi-3.

It switches to other position factors for a whole batch, as soon as one sequence in it is long.
"""

from typing import Any, Literal

from biasgate._core.requests import Request

Length = Literal["short", "long", "either"]


def longest_short_sequence(config: Any) -> int:
    """In tokens. It is 0 for a model that never switches."""
    rope = getattr(config.get_text_config(), "rope_parameters", None) or {}
    by_layer = [each for each in (rope, *rope.values()) if isinstance(each, dict)]
    return next(
        (int(each["original_max_position_embeddings"]) for each in by_layer if each.get("rope_type") == "longrope"), 0
    )


def length_of(request: Request, tokens: int, longest_short: int) -> Length:
    """A request that is "either" may need both kinds of factor, so it cannot share a batch or keep a cache."""
    if not longest_short or tokens + request.max_tokens <= longest_short:
        return "short"
    return "long" if tokens > longest_short and request.kind != "likelihood" else "either"
