"""A prefix tree that leaves out the work whose result is not needed. On a GPU, finding it would cost more."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from biasgate._models.backends.hf.attention import skipping_unseen_keys
from biasgate._models.backends.hf.recall import Read, RecentStarts, cache_of, layers_of
from biasgate._models.backends.hf.tree import Nodes, Positions, Tokens, Tree, seen_by, trees_of

_LEAST_SHARE_SEEN = 0.9  # of an attention cache; with less, the tokens that only finished samples saw are dropped


class CpuTree(Tree):
    def __init__(self, model: Any, recent_starts: RecentStarts | None = None) -> None:
        super().__init__(model)
        self._recent_starts = recent_starts or RecentStarts()
        self._last_feed_forward = _last_feed_forward(model)

    def last_logits(self, paths: Sequence[Tokens]) -> Iterator[tuple[list[Tokens], torch.Tensor]]:
        read = None
        for (tree,) in self._passes(paths):
            read = self._read(tree, after=read)
            yield list(tree.nodes_of), read.logits

    def start(self, paths: Sequence[Tokens]) -> torch.Tensor:
        (tree,) = trees_of(paths, float("inf"))
        read = self._recent_starts.read(tree, self._read)
        self._cache = cache_of(read.layers, torch.arange(len(tree.tokens)))
        last_nodes = torch.tensor([tree.nodes_of[path][-1] for path in paths])
        self._visible = seen_by(last_nodes, torch.from_numpy(tree.ends))
        row_of = {path: row for row, path in enumerate(tree.nodes_of)}
        return read.logits[[row_of[path] for path in paths]]

    def step(self, branches: Sequence[tuple[int, int]]) -> torch.Tensor:
        seen = self._visible[[row for row, _ in branches]].any(dim=0).nonzero()[:, 0]
        if len(seen) < _LEAST_SHARE_SEEN * self._visible.shape[1]:
            self._cache, self._visible = cache_of(layers_of(self._cache), seen), self._visible[:, seen]
        return super().step(branches)

    def _read(self, tree: Nodes, after: Read | None = None) -> Read:
        """Run the tree, except for the first nodes if the tree before it had them too."""
        known = after.columns_shared_with(tree) if after else torch.arange(0)
        self._cache = cache_of(after.layers if after and len(known) else [], known)
        new = torch.arange(len(known), len(tree.tokens))
        tokens, depths = torch.tensor([tree.tokens, tree.depths])[:, None, new]
        wanted = np.array([(0, nodes[-1] - len(known)) for nodes in tree.nodes_of.values()]).T
        logits = self._forward(tokens, depths, seen_by(new, torch.from_numpy(tree.ends))[None], wanted)
        return Read(tree, logits, layers_of(self._cache))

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
