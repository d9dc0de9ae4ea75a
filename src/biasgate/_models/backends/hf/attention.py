"""Attention that skips the keys which a block of queries cannot see. A GPU is faster with one large call."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
import transformers
from transformers.integrations.sdpa_attention import sdpa_attention_forward

_NAME = "biasgate_blocks"
_BLOCK = 64  # queries in a block; about the number of tokens that one prompt does not share with the others


class _Blocks:
    """A tree's mask in blocks of queries, each with only the keys that it can see."""

    def __init__(self, mask: torch.Tensor, visible: torch.Tensor) -> None:
        self.mask = mask
        self._parts: list[tuple[slice, torch.Tensor | None, torch.Tensor]] = []
        if len(visible) <= _BLOCK:  # for a single block, gathering the keys would cost more than it saves
            self._parts.append((slice(None), None, mask))
            return
        for top in range(0, len(visible), _BLOCK):
            rows = slice(top, top + _BLOCK)
            columns = visible[rows].any(dim=0).nonzero()[:, 0]
            self._parts.append((rows, columns, mask[:, :, rows][..., columns]))

    def attend(self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float | None) -> torch.Tensor:
        """The axes of each argument are the tree, the head, the token and the feature. The result has the token first.

        Heads that share their keys read them in place, where transformers would copy them for each head.
        """
        results = []
        for rows, columns, mask in self._parts:
            seen = (key, value) if columns is None else (key.index_select(2, columns), value.index_select(2, columns))
            result = torch.nn.functional.scaled_dot_product_attention(
                query[:, :, rows], *seen, attn_mask=mask, scale=scale, enable_gqa=True
            )
            results.append(result.transpose(1, 2))
        return torch.cat(results, dim=1)


def _attention(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    blocks: _Blocks | None = None,
    **options: Any,
) -> Any:
    """Attention that a model has changed, by a mask or a bias of its own, is left to transformers."""
    is_plain = options.get("position_bias") is None and options.get("softcap") is None
    if blocks and attention_mask is blocks.mask and is_plain:
        return blocks.attend(query, key, value, options.get("scaling")), None
    return sdpa_attention_forward(module, query, key, value, attention_mask, **options)


transformers.AttentionInterface.register(_NAME, _attention)


@contextlib.contextmanager
def skipping_unseen_keys(model: Any, mask: torch.Tensor, visible: torch.Tensor) -> Iterator[dict[str, Any]]:
    """Yield the arguments for a forward pass whose cost does not grow with the square of all the tokens in the tree.

    `visible` is the mask as booleans. Only a model that takes its attention from transformers' registry is changed.
    """
    config = model.config.get_text_config()
    if config._attn_implementation != "sdpa" or not model.is_backend_compatible():
        yield {}
        return
    config._attn_implementation = _NAME
    try:
        yield {"blocks": _Blocks(mask, visible)}
    finally:
        config._attn_implementation = "sdpa"
