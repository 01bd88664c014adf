"""The least time that a network could take: its operations over this machine's best rate of 8-bit matrix products."""

import time
from functools import cache

import numpy as np

from inkmill.nets.models import Models
from inkmill.nets.weights import quantised

_WIDTH, _SIDE, _DEPTH = 256, 24, 8
_SAMPLES = {
    "glyphs": (1, 40, 40),
    "easy-glyphs": (1, 40, 40),
    "signature-places": (2, 256, 256),
    "form-matcher": (1, 128, 64),
    "signature-crops": (1, 128, 128),
    "print-reader": (1, 32, 256),
    "scene-words": (3, 40, 256),
    "scene-text": (3, 256, 256),
}


@cache
def operations_a_second():
    from inkmill.nets.cpu_engine import CpuEngine

    graph = [{"name": "0", "op": "input", "inputs": [], "range": [0, 1]}]
    convolution = {"op": "conv", "layer": "only", "stride": [1, 1], "pad": [1, 1], "dilation": [1, 1]}
    for layer in range(_DEPTH):
        graph += [
            {"name": f"sum{layer}", "inputs": [str(layer)], **convolution},
            {"name": str(layer + 1), "op": "relu", "inputs": [f"sum{layer}"], "range": [0, 1]},
        ]
    graph.append({"name": "end", "op": "output", "inputs": [str(_DEPTH)]})
    rng, shape = np.random.default_rng(0), (1, _WIDTH, _SIDE, _SIDE)
    kernel = rng.normal(0, 0.03, (_WIDTH, _WIDTH, 3, 3)).astype(np.float32)
    engine, batch, best = CpuEngine(graph, quantised({"only.weight": kernel}), shape), rng.random(shape, np.float32), 1
    for _ in range(50):
        began = time.process_time()
        engine(batch)
        best = min(best, time.process_time() - began)
    return 2 * _DEPTH * kernel.size * _SIDE**2 / best


@cache
def operations_an_element(name):
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    from inkmill.nets.torch_engine import load_module

    sample = torch.zeros(1, *_SAMPLES.get(name, (1, 256, 256)))
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        load_module(Models().path(name))(sample)
    return counter.get_total_flops() / sample.numel()


def floor_seconds(name, elements):
    return elements * operations_an_element(name) / operations_a_second()
