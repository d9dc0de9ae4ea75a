"""A prefix tree that leaves out the work whose result is not needed. On a GPU, finding it would cost more."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from biasgate._models.backends.hf.attention import skipping_unseen_keys
from biasgate._models.backends.hf.prefixes import Positions, Prefixes, Tokens, cache_of, layers_of
from biasgate._models.backends.hf.tree import Nodes, Tree, trees_of

_LEAST_SHARE_SEEN = 0.9  # of an attention cache; with less, the tokens that only finished samples saw are dropped


class CpuTree(Tree):
    def __init__(self, model: Any, prefixes: Prefixes | None = None) -> None:
        super().__init__(model)
        self._prefixes = prefixes or Prefixes()
        self._last_feed_forward = _last_feed_forward(model)

    def last_logits(self, paths: Sequence[Tokens]) -> Iterator[tuple[list[Tokens], torch.Tensor]]:
        for (tree,) in self._passes(paths):
            yield list(tree.nodes_of), self._read(tree, list(tree.nodes_of))

    def start(self, paths: Sequence[Tokens]) -> torch.Tensor:
        (tree,) = trees_of(paths, float("inf"))
        return self._read(tree, paths)

    def step(self, branches: Sequence[tuple[int, int]]) -> torch.Tensor:
        seen = self._visible[[row for row, _ in branches]].any(dim=0).nonzero()[:, 0]
        if len(seen) < _LEAST_SHARE_SEEN * self._visible.shape[1]:
            self._cache, self._visible = cache_of(layers_of(self._cache), seen), self._visible[:, seen]
        return super().step(branches)

    def _read(self, tree: Nodes, paths: Sequence[Tokens]) -> torch.Tensor:
        """Give the logits after each path, and run only the nodes that no recent tree had."""
        last_nodes = [int(tree.nodes_of[path][-1]) for path in paths]
        may_be_recalled = np.ones(len(tree.tokens), dtype=bool)
        for node in last_nodes:  # an attention cache holds no logits
            may_be_recalled[node : tree.ends[node]] = False
        known, self._cache = self._prefixes.recall(tree.nodes_of, may_be_recalled)
        new = np.setdiff1d(np.arange(len(tree.tokens)), known)
        in_cache = np.concatenate([known, new])  # the nodes, in the order of the cache's columns
        visible = torch.from_numpy((in_cache <= new[:, None]) & (new[:, None] < tree.ends[in_cache]))
        tokens, depths = torch.tensor([tree.tokens, tree.depths])[:, None, new]
        last_rows = np.searchsorted(new, last_nodes)
        logits = self._forward(tokens, depths, visible[None], np.stack([np.zeros_like(last_rows), last_rows]))
        column_of_node = np.argsort(in_cache)
        self._prefixes.remember({path: column_of_node[nodes] for path, nodes in tree.nodes_of.items()}, self._cache)
        self._visible = visible[last_rows]
        return logits

    @contextlib.contextmanager
    def _shortcuts(self, mask: torch.Tensor, visible: torch.Tensor, wanted: Positions) -> Iterator[dict[str, Any]]:
        rows, tokens = torch.from_numpy(wanted[1]), visible.shape[1]
        with contextlib.ExitStack() as stack:
            if self._last_feed_forward and len(rows) < tokens:  # no token attends to what the last layer gives
                stack.enter_context(_only_for(self._last_feed_forward, rows, tokens))
            yield stack.enter_context(skipping_unseen_keys(self._model, mask, visible[0]))


def _last_feed_forward(model: Any) -> torch.nn.Module | None:
    """Find it where most architectures have it, or else give None."""
    depth = getattr(model.config.get_text_config(), "num_hidden_layers", 0)
    stacks = [each for each in model.get_decoder().children() if isinstance(each, torch.nn.ModuleList)]
    return getattr(stacks[0][-1], "mlp", None) if [len(each) for each in stacks] == [depth] else None


@contextlib.contextmanager
def _only_for(module: torch.nn.Module, rows: torch.Tensor, tokens: int) -> Iterator[None]:
    """Run a module that treats each token alone on only some of them. It gives zeros for the others."""

    def select(module: Any, inputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
        return inputs[0].index_select(-2, rows), *inputs[1:]

    def spread(module: Any, inputs: Any, output: torch.Tensor) -> torch.Tensor:
        return output.new_zeros(*output.shape[:-2], tokens, output.shape[-1]).index_copy_(-2, rows, output)

    with module.register_forward_pre_hook(select), module.register_forward_hook(spread):
        yield
