"""Runs a weight file's traced graph in OpenVINO, in 8 bits where the processor does that exactly."""

import os
import sys
from functools import cache
from typing import Any

import numpy as np

from inkmill.nets import tbb
from inkmill.nets.weights import SCALE
from inkmill.vision.arrays import Array

_HOST_USES_OPENVINO = "openvino" in sys.modules

# Importing OpenVINO would also import its model converter, which reports usage to its makers.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]

import openvino  # noqa: E402
import openvino.opset13 as ops  # noqa: E402

_WEIGHTED = ("conv", "linear")
_WITHOUT_VNNI = ("SSE41", "AVX", "AVX2", "AVX512_CORE")
_NORM_EPSILON = 1e-5
# Each input shape keeps compiled kernels; this bounds their memory on pages of many shapes.
_CACHED_KERNELS = 1500


@cache
def _core() -> Any:
    if not _HOST_USES_OPENVINO:
        tbb.keep_to_one_thread()
    return openvino.Core()


def _integer_sums_overflow() -> bool:
    """Without VNNI, x86 adds pairs of 8-bit products in 16 bits, which only 7-bit weights cannot overflow."""
    features = np._core._multiarray_umath.__cpu_features__  # type: ignore[attr-defined]
    limit = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper()
    return bool(features.get("SSE2") and (limit in _WITHOUT_VNNI or not features.get("AVX512VNNI")))


class CpuEngine:
    """One thread; a job gets its parallelism from processes."""

    def __init__(self, graph: list[dict[str, Any]], tensors: dict[str, Array], shape: tuple[int, ...]) -> None:
        options = {
            "INFERENCE_NUM_THREADS": 1,
            # A stream is a thread of OpenVINO's own, for which a forked child would wait for ever.
            "NUM_STREAMS": 0,
            "ENABLE_CPU_PINNING": False,
            "INFERENCE_PRECISION_HINT": "f32",
            "CPU_RUNTIME_CACHE_CAPACITY": _CACHED_KERNELS,
        }
        model = _Builder(graph, tensors).build(shape)
        self.request = _core().compile_model(model, "CPU", options).create_infer_request()

    def __call__(self, batch: Array) -> list[Array]:
        """The outputs are valid until the next call."""
        return list(self.request.infer(batch, share_inputs=True, share_outputs=True).to_tuple())


class _Builder:
    def __init__(self, graph: list[dict[str, Any]], tensors: dict[str, Array]) -> None:
        self.graph, self.tensors = graph, tensors
        self.ranges = _integer_ranges(graph)

    def build(self, shape: tuple[int, ...]) -> Any:
        parameter = ops.parameter(list(shape), np.float32)
        values: dict[str, Any] = {}
        for node in self.graph[:-1]:
            inputs = [values[name] for name in node["inputs"]]
            value = parameter if node["op"] == "input" else self._apply(node, inputs)
            if node["name"] in self.ranges:
                low, high = map(np.float32, self.ranges[node["name"]])
                value = ops.fake_quantize(value, low, high, low, high, 256)
            values[node["name"]] = value
        return openvino.Model([values[name] for name in self.graph[-1]["inputs"]], [parameter])

    def _apply(self, node: dict[str, Any], inputs: list[Any]) -> Any:
        first = inputs[0]
        match node["op"]:
            case "conv":
                kernel, bias = self._weights(node)
                summed = ops.convolution(first, kernel, node["stride"], node["pad"], node["pad"], node["dilation"])
                return ops.add(summed, bias.reshape(1, -1, 1, 1))
            case "linear":
                matrix, bias = self._weights(node)
                return ops.add(ops.matmul(first, matrix, False, True), bias)
            case "relu" | "sigmoid" | "add" | "multiply":
                return getattr(ops, node["op"])(*inputs)
            case "cat":
                return ops.concat(inputs, node["axis"])
            case "flatten":
                return ops.reshape(first, [0] * node["axis"] + [-1], special_zero=True)
            case "softmax":
                return ops.softmax(first, node["axis"])
            case "sum" | "mean":
                return getattr(ops, f"reduce_{node['op']}")(first, node["axis"], node["keep"])
            case "max_pool":
                return ops.max_pool(first, node["stride"], [1, 1], node["pad"], node["pad"], node["size"]).output(0)
            case "upsample":
                scales = np.full(2, node["factor"], np.float32)
                rounding = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
                return ops.interpolate(first, scales, "nearest", "scales", axes=[2, 3], **rounding)
            case "straighten":
                return _straightened(first, inputs[1], node["height"])
        raise NotImplementedError(node["op"])

    def _weights(self, node: dict[str, Any]) -> tuple[Any, Array]:
        """The layer's integer weights with its batch norm folded into their scales, and its bias."""
        integers, scale = (self.tensors[f"{node['layer']}.weight{part}"] for part in ("", SCALE))
        bias = self.tensors.get(f"{node['layer']}.bias", np.zeros(len(integers), np.float32))
        if "norm" in node:
            gain, shift, mean, variance = (
                self.tensors[f"{node['norm']}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")
            )
            gain = gain / np.sqrt(variance + _NORM_EPSILON)
            scale, bias = scale * gain.reshape(scale.shape), (bias - mean) * gain + shift
        if _integer_sums_overflow():
            integers, scale = (integers * np.float32(63 / 127)).round().astype(np.int8), scale * np.float32(127 / 63)
        return ops.multiply(ops.convert(ops.constant(integers), np.float32), scale), bias


def _straightened(strips: Any, controls: Any, height: int) -> Any:
    """The layer `word_reader.Straighten`."""
    size = ops.shape_of(strips)
    rows, columns = (ops.convert(ops.gather(size, axis, 0), np.float32) for axis in (2, 3))
    smooth = ops.interpolate(controls, ops.gather(size, [3], 0), "linear_onnx", "sizes", axes=[3])
    middle, growth, slant = ops.split(ops.transpose(smooth, [0, 2, 3, 1]), 3, 3).outputs()
    one = np.float32(1)
    across = ops.subtract(ops.divide(ops.range(one, ops.add(columns, columns), 2 * one, "f32"), columns), one)
    down = (np.arange(1, 2 * height, 2, dtype=np.float32) / height - 1).reshape(-1, 1, 1)
    x = ops.add(ops.unsqueeze(across, 1), ops.multiply(ops.multiply(slant, ops.divide(rows, columns)), down))
    y = ops.add(middle, ops.multiply(ops.add(growth, one), down))
    return ops.grid_sample(
        strips, ops.concat([x, y], 3), {"align_corners": False, "mode": "bilinear", "padding_mode": "border"}
    )


def _integer_ranges(graph: list[dict[str, Any]]) -> dict[str, tuple[float, float]]:
    """The values to hold in 8 bits: those that a layer with weights reads. The parts of a join share one range."""
    nodes = {node["name"]: node for node in graph}
    read = [node["inputs"][0] for node in graph if node["op"] in _WEIGHTED]
    ranges = {}
    for name in sorted(read, key=lambda name: nodes[name]["op"] == "cat"):
        low, high = nodes[name]["range"]
        high = max(high, -low, 1e-6)
        for part in nodes[name]["inputs"] if nodes[name]["op"] == "cat" else [name]:
            ranges[part] = (0.0 if low >= 0 else -high * 128 / 127, high)
    return ranges
