"""Notices a server that shortens a long prompt without saying so.

Ollama drops the early turns of a conversation, and then cuts what is left to the size of the context. Either way, the
prompt's token count no longer grows when its first turn does.
"""

from collections.abc import Callable

from biasgate._core.requests import Request

_CONTEXT_STEP = 64  # context sizes are multiples of this
_SMALLEST_CONTEXT = 128
_MOST_BYTES_PER_TOKEN = 8  # twice the usual rate
_PADDING = " x"  # at least one token in any vocabulary
# If a prompt still fits with half as many tokens again, those with up to a fifth more bytes are taken to fit,
# unless the server counts fewer tokens for their size.
_ROOM_TO_SPARE, _TRUSTED_GROWTH = 0.5, 1.2


class CutPrompts:
    def __init__(self, count_tokens: Callable[[Request], int]) -> None:
        """`count_tokens` sends a request, and returns how many tokens the server read, or 0 if it refused."""
        self._count_tokens = count_tokens
        self._tokens_that_fit = 0
        self._bytes_that_fit = self._tokens_per_byte = 0.0

    def was_cut(self, request: Request, tokens: int) -> bool:
        """`tokens` is the server's count for the request. A doubtful count costs one or two more requests."""
        size = sum(len(text.encode(errors="replace")) for _, text in request.messages)
        # A cut prompt fills the context exactly, or leaves one token for the answer.
        fills_a_context = tokens + 1 >= _SMALLEST_CONTEXT and (tokens + 1) % _CONTEXT_STEP <= 1
        roles = [role for role, _ in request.messages if role != "system"]
        has_earlier_turns = roles not in (["user"], ["user", "assistant"])
        is_like_a_whole_one = size <= self._bytes_that_fit and tokens >= size * self._tokens_per_byte / _TRUSTED_GROWTH
        may_lack_turns = (has_earlier_turns or tokens < size / _MOST_BYTES_PER_TOKEN) and not is_like_a_whole_one
        if may_lack_turns and self._grows(request, tokens, max(1, round(_ROOM_TO_SPARE * tokens))):
            if _TRUSTED_GROWTH * size > self._bytes_that_fit:
                self._bytes_that_fit, self._tokens_per_byte = _TRUSTED_GROWTH * size, tokens / size
            return False
        is_doubtful = may_lack_turns or (fills_a_context and tokens > self._tokens_that_fit)
        return is_doubtful and not self._grows(request, tokens, 1)

    def _grows(self, request: Request, tokens: int, padding: int) -> bool:
        messages = list(request.messages)
        first = next(index for index, (role, _) in enumerate(messages) if role != "system")
        messages[first] = messages[first][0], messages[first][1] + _PADDING * padding
        padded = self._count_tokens(request._replace(messages=tuple(messages), max_tokens=1))
        if 0 < padded < tokens + padding:  # a server that refuses a long prompt does not cut one
            return False
        self._tokens_that_fit = max(self._tokens_that_fit, padded - 1)
        return True
