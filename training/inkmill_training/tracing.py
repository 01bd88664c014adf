"""Turn a trained torch module into a weight file."""

import copy
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, fx, nn

from inkmill.errors import UsageError
from inkmill.nets.detector import Detector
from inkmill.nets.weights import Description, quantised, write_weights
from inkmill.nets.word_reader import Straighten
from inkmill.vision.arrays import Array

# The rarest, largest activations are clipped, which leaves more of the 8 bits for the rest.
_CLIPPED_FRACTION = 1e-5
_ELEMENTWISE = {"relu": "relu", "relu_": "relu", "sigmoid": "sigmoid", "add": "add", "mul": "multiply"}


def save_network(
    path: Path,
    network: nn.Module,
    arguments: dict[str, Any],
    sample: Array,
    card: dict[str, Any],
    settings: dict[str, Any],
) -> None:
    """`arguments` rebuild the network; `sample` is a typical batch, from which the 8-bit ranges are taken."""
    network = copy.deepcopy(network).cpu().float().eval()
    kind = type(network)
    if isinstance(network, Detector):
        settings = settings | {"strides": network.strides}
    architecture = f"{kind.__module__.removeprefix('inkmill.nets.')}:{kind.__name__}"
    description = Description(card, settings, architecture, arguments, trace(network, sample))
    state = {name: values.numpy() for name, values in network.state_dict().items()}
    write_weights(path, description, quantised(state))


def check_layers(network: nn.Module) -> None:
    """Refuse a network that a weight file cannot describe. It needs no data, so it can precede training."""
    _describe(_graph(network))


def trace(network: nn.Module, sample: Array) -> list[dict[str, Any]]:
    graph = _graph(network)
    operations = _describe(graph)
    with torch.no_grad():
        _RangeRecorder(graph, operations).run(torch.from_numpy(sample))
    return [operation for node, operation in operations.items() if operation["name"] == node.name]


def _graph(network: nn.Module) -> fx.GraphModule:
    try:
        return fx.GraphModule(network, _LayerKeeper().trace(network))
    except fx.proxy.TraceError as error:
        raise _unsupported("a branch or loop that depends on a tensor") from error


def _unsupported(what: object) -> UsageError:
    return UsageError(f"The CPU engine cannot run {what}. The supported layers are listed in docs/training.md.")


class _LayerKeeper(fx.Tracer):
    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return isinstance(module, Straighten) or super().is_leaf_module(module, name)


class _RangeRecorder(fx.Interpreter):
    def __init__(self, graph: fx.GraphModule, operations: dict[fx.Node, dict[str, Any]]) -> None:
        super().__init__(graph)
        self.operations = operations

    def run_node(self, node: fx.Node) -> Any:
        value = super().run_node(node)
        if isinstance(value, Tensor):
            flat = value.flatten()
            high = flat.abs().topk(1 + int(len(flat) * _CLIPPED_FRACTION)).values[-1].item()
            self.operations[node]["range"] = [max(flat.min().item(), -high), high]
        return value


def _describe(graph: fx.GraphModule) -> dict[fx.Node, dict[str, Any]]:
    """The operation that yields each node's value. A layer that is folded away shares the one before it."""
    operations: dict[fx.Node, dict[str, Any]] = {}
    for node in graph.graph.nodes:
        layer = graph.get_submodule(node.target) if node.op == "call_module" else None
        operands: list[fx.Node] = []
        fx.node.map_arg(node.args, operands.append)
        inputs = [operations[operand] for operand in operands]
        if isinstance(layer, nn.Dropout | nn.Identity):
            operations[node] = inputs[0]
        elif isinstance(layer, nn.BatchNorm2d) and inputs[0]["op"] == "conv" and len(operands[0].users) == 1:
            operations[node] = inputs[0]
            inputs[0]["norm"] = node.target
        else:
            operation = _describe_call(node) if layer is None else _describe_layer(layer, node.target)
            operations[node] = {"name": node.name, "inputs": [each["name"] for each in inputs], **operation}
    return operations


def _describe_layer(layer: nn.Module, name: str) -> dict[str, Any]:
    match layer:
        case nn.Conv2d(groups=1, padding=tuple(), padding_mode="zeros"):
            return {
                "op": "conv",
                "layer": name,
                "stride": layer.stride,
                "pad": layer.padding,
                "dilation": layer.dilation,
            }
        case nn.Linear():
            return {"op": "linear", "layer": name}
        case Straighten():
            return {"op": "straighten", "height": layer.height}
        case nn.ReLU():
            return {"op": "relu"}
        case nn.MaxPool2d(kernel_size=int(size), stride=int(stride), padding=int(pad), dilation=1, ceil_mode=False):
            return {"op": "max_pool", "size": [size] * 2, "stride": [stride] * 2, "pad": [pad] * 2}
    raise _unsupported(layer)


def _describe_call(node: fx.Node) -> dict[str, Any]:
    if node.op in ("placeholder", "output"):
        return {"op": "input" if node.op == "placeholder" else "output"}
    name = getattr(node.target, "__name__", str(node.target))
    if name in _ELEMENTWISE and all(isinstance(operand, fx.Node) for operand in node.args):
        return {"op": _ELEMENTWISE[name]}
    if name in ("cat", "flatten", "softmax", "sum", "mean") and (len(node.args) > 1 or "dim" in node.kwargs):
        axis = node.args[1] if len(node.args) > 1 else node.kwargs["dim"]
        return {"op": name, "axis": axis, "keep": node.kwargs.get("keepdim", False)}
    if name == "interpolate" and node.kwargs["mode"] == "nearest" and node.kwargs["scale_factor"]:
        return {"op": "upsample", "factor": node.kwargs["scale_factor"]}
    raise _unsupported(f"this use of {name}")
