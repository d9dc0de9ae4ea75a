"""Runs a CPU's linear layers on oneDNN. torch's default library is much slower on AMD processors."""

import functools

import torch

_MIN_ROWS = 16  # with fewer rows, rearranging the weights for each call costs more than oneDNN saves
_USUAL_ROWS = 64  # oneDNN chooses the layout for this many
_MOST_BYTES_COPIED = 2**31
"""A model with no more keeps a second copy of its weights, in oneDNN's own layout. Other code reads the first."""
_TOLERANCES = {torch.float32: 1e-4, torch.bfloat16: 0.02}  # of the largest output, for sums in a different order


def _linear(layer: torch.nn.Linear, weight: torch.Tensor, inputs: torch.Tensor) -> torch.Tensor:
    if not weight.is_mkldnn and inputs.numel() < _MIN_ROWS * layer.in_features:
        return torch.nn.functional.linear(inputs, weight, layer.bias)
    result: torch.Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, layer.bias, "none", [], "")
    return result


def _rearranged(layer: torch.nn.Linear) -> torch.Tensor:
    weight: torch.Tensor = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), _USUAL_ROWS)
    return weight


def _agrees(layer: torch.nn.Linear) -> bool:
    """Tell whether torch has these private operators for this processor and dtype, and they give the same result."""
    dtype = layer.weight.dtype
    trial = torch.linspace(-1, 1, _MIN_ROWS * layer.in_features).reshape(1, _MIN_ROWS, -1).to(dtype)
    try:
        with torch.inference_mode():
            expected = layer(trial)
            errors = [
                (_linear(layer, each, trial) - expected).abs().max() for each in (layer.weight, _rearranged(layer))
            ]
    except (AttributeError, RuntimeError):
        return False
    return bool(max(errors) <= _TOLERANCES[dtype] * expected.abs().max())


def use_onednn(model: torch.nn.Module) -> None:
    layers = [each for each in model.modules() if type(each) is torch.nn.Linear and each.weight.device.type == "cpu"]
    is_small = sum(layer.weight.nbytes for layer in layers) <= _MOST_BYTES_COPIED
    for dtype in _TOLERANCES:
        alike = [layer for layer in layers if layer.weight.dtype == dtype]
        if not (alike and _agrees(alike[0])):
            continue
        for layer in alike:
            weight = _rearranged(layer) if is_small else layer.weight
            layer.forward = functools.partial(_linear, layer, weight)  # type: ignore[method-assign]
