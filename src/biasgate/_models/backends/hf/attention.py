"""Attention that skips the keys which a block of queries cannot see."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_BLOCK = 64  # queries; about one prompt's own tokens


class BlockAttention(TorchFunctionMode):
    """While active, attention under `mask` costs what each token sees rather than the square of all tokens.

    Attention under any other mask, such as one that the model has changed, is left as it is.
    """

    def __init__(self, mask: torch.Tensor, sees: torch.Tensor) -> None:
        super().__init__()
        self._mask = mask
        self._blocks = []
        if mask.device.type == "cpu" and len(sees) > _BLOCK:  # a GPU is better off with one large call
            for top in range(0, len(sees), _BLOCK):
                rows = slice(top, top + _BLOCK)
                columns = sees[rows].any(dim=0).nonzero()[:, 0]
                self._blocks.append((rows, columns, mask[:, :, rows][..., columns]))

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        attends = func is torch.nn.functional.scaled_dot_product_attention and len(args) == 3
        if not (attends and self._blocks and kwargs.get("attn_mask") is self._mask and not kwargs.get("is_causal")):
            return func(*args, **kwargs)
        query, key, value = args
        parts = [
            func(query[:, :, rows], key.index_select(2, seen), value.index_select(2, seen), **kwargs | {"attn_mask": m})
            for rows, seen, m in self._blocks
        ]
        return torch.cat(parts, dim=2)
