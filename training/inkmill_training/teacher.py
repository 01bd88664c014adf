"""PP-OCRv6 as a second reader of pages that have no transcript."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import cv2

from inkmill.errors import SetupError
from inkmill.vision.arrays import Pixels


def read_lines(path: Path) -> list[dict[str, Any]]:
    """In the form of pool/readings.jsonl."""
    found = _engine()(cv2.imread(str(path)), use_det=True)
    lines = zip(found.boxes, found.txts, found.scores, strict=True) if getattr(found, "txts", None) else ()
    return [{"text": text, "polygon": box.tolist(), "confidence": float(score)} for box, text, score in lines]


def read_line(picture: Pixels) -> str:
    found = _engine()(cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR), use_det=False)
    return "".join(found.txts or ())


@cache
def _engine() -> Callable[..., Any]:
    try:
        from rapidocr import EngineType, RapidOCR
    except ImportError as error:
        raise SetupError("Labelling pages without a transcript needs the `peers` extra, for PP-OCRv6.") from error
    # It keeps OpenVINO from reporting its use.
    import_module("inkmill.nets.cpu_engine")
    options = {
        "Rec.engine_type": EngineType.OPENVINO,
        "EngineConfig.openvino.inference_num_threads": 1,
        "Global.log_level": "critical",
        "Global.use_cls": False,
        "EngineConfig.onnxruntime.intra_op_num_threads": 1,
    }
    engine: Callable[..., Any] = RapidOCR(params=options)
    return engine
