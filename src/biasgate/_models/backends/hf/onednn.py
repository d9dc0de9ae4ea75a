"""Runs linear layers on oneDNN. torch's default library is much slower on AMD processors."""

import functools

import torch

_MIN_ROWS = 16  # below this, memory is the limit and oneDNN's set-up is a loss


def _product(layer: torch.nn.Linear, inputs: torch.Tensor) -> torch.Tensor:
    if inputs.numel() < _MIN_ROWS * layer.in_features:
        return torch.nn.functional.linear(inputs, layer.weight, layer.bias)
    result: torch.Tensor = torch.ops.mkldnn._linear_pointwise(inputs, layer.weight, layer.bias, "none", [], "")
    return result


def use_onednn(model: torch.nn.Module) -> None:
    """The operator is private to torch, so it is used only if it is there and gives torch's own result."""
    layers = [module for module in model.modules() if type(module) is torch.nn.Linear]
    if not layers or layers[0].weight.device.type != "cpu":
        return
    trial = torch.linspace(-1, 1, _MIN_ROWS * layers[0].in_features).reshape(1, _MIN_ROWS, -1)
    try:
        with torch.inference_mode():
            if not torch.allclose(_product(layers[0], trial), layers[0](trial), atol=1e-4):
                return
    except (AttributeError, RuntimeError):
        return
    for layer in layers:
        layer.forward = functools.partial(_product, layer)  # type: ignore[method-assign]
