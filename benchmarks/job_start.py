"""CPU seconds from a cold command to its answer, beside a RapidOCR script that reads the same page.

python -m benchmarks.job_start [IMAGE]
"""

import os
import subprocess
import sys
import tempfile
from statistics import median

from benchmarks.job_cluster import cost_of
from tests.servers import INKMILL

ROUNDS = 3
RAPIDOCR = """
import sys
from rapidocr import EngineType, RapidOCR
engine = EngineType(sys.argv[2])
threads = {"EngineConfig.onnxruntime.intra_op_num_threads": 1, "EngineConfig.openvino.inference_num_threads": 1}
settings = {"Global.use_cls": False, "Det.engine_type": engine, "Rec.engine_type": engine}
print(RapidOCR(params=settings | threads)(sys.argv[1]).txts)
"""

image = sys.argv[1] if sys.argv[1:] else "examples/book/leaf-1.jpg"
# CI=true turns off OpenVINO's telemetry in the peer.
environment = os.environ | {"CI": "true", "OMP_NUM_THREADS": "1"}
seconds = {}
for _ in range(ROUNDS):
    with tempfile.TemporaryDirectory() as dest:
        commands = {
            "inkmill run books": [*INKMILL, "run", "books", image, "--out", dest],
            "inkmill status": [*INKMILL, "status", dest],
            "inkmill --help": [*INKMILL, "--help"],
            "RapidOCR, ONNX Runtime": [sys.executable, "-c", RAPIDOCR, image, "onnxruntime"],
            "RapidOCR, OpenVINO": [sys.executable, "-c", RAPIDOCR, image, "openvino"],
        }
        for name, command in commands.items():
            cost = cost_of(
                subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment)
            )
            assert cost.status == 0, name
            seconds.setdefault(name, []).append(cost.seconds)
for name, spent in seconds.items():
    print(f"{name}: {median(spent):.2f} s")
