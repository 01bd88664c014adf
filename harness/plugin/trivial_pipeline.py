"""A pipeline that costs nothing, and misbehaves on request.

A page's result is a function of its width, and the width also picks the misbehaviour. With `journal`, each page that
a stage takes is logged in that folder, and no stage starts while the folder holds a file `hold-STAGE`.
"""

import os
import signal
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from inkmill.errors import DeviceError
from inkmill.nets.models import BUNDLED, Models
from inkmill.page import Region, Verdict
from inkmill.pipeline import Pipeline

BLANK, RAISES, CRASHES, HANGS, EXHAUSTS, BREAKS_GPU, FLAKY, UNFIT, BREAKS_GPU_ONCE = range(1, 10)


class Trivial(Pipeline):
    file_options = ("words",)
    judging_options = ("suspect",)
    calibrated_confidence = True
    unreadable_suffixes = {".rtf": "Save it as PDF."}  # noqa: RUF012

    def __init__(
        self,
        models,
        words=None,
        journal=None,
        judged=False,
        evidence=False,
        weights=(),
        seconds=0,
        decode=False,
        suspect=None,
    ):
        # A worker of another release.
        other = os.environ.get("TRIVIAL_BUNDLED")
        super().__init__(Models(other) if other and models.path(weights[0]).parent == BUNDLED else models)
        self.revision, self.suspect = int(os.environ.get("TRIVIAL_REVISION", 1)), suspect
        self.word = Path(words).read_text() if words else "page"
        self.journal, self.decode = journal and Path(journal), decode
        self.judges_documents, self.evidence, self.weights, self.seconds = judged, evidence, weights, seconds

    def engines(self):
        return {"engine": version} if (version := os.environ.get("TRIVIAL_ENGINE")) else {}

    def detect(self, pages):
        found = []
        for page in self._taken("detect", pages):
            width, height = page.scan.size
            if self.decode:
                page.scan.pixels(longest_side=64)
            if width == CRASHES:
                os.kill(os.getpid(), signal.SIGKILL)
            status = "blank" if width == BLANK else "ok"
            state = {"box": np.array([0, 0, width, height])}
            found.append(replace(page, status=status, width=width, height=height, state=state))
        return found

    def classify(self, pages):
        for page in self._taken("classify", pages):
            if page.width == RAISES or (page.width == FLAKY and not (self.journal / "mended").exists()):
                raise ValueError("a bad page")
            if page.width == EXHAUSTS:
                raise MemoryError
        return [replace(page, label="odd" if page.width % 2 else "even") for page in pages]

    def recognize(self, pages):
        return [self.rejudge(self._read(page)) for page in self._taken("recognize", pages)]

    def rejudge(self, page):
        return replace(page, flags=["suspect"] if page.status == "ok" and page.width == self.suspect else [])

    def judge(self, pages):
        verdict = "suspect" if any(page.flags for page in pages) else "seen"
        return Verdict(verdict, " ".join(f"{page.number}:{page.width}:{len(page.regions)}" for page in pages))

    def _read(self, page):
        if page.width == HANGS:
            os.kill(os.getpid(), signal.SIGSTOP)
        if page.width == BREAKS_GPU:
            raise DeviceError("The GPU failed.")
        if page.width == BREAKS_GPU_ONCE and not (self.journal / "broke").exists():
            (self.journal / "broke").touch()
            raise RuntimeError("CUDA error: device-side assert triggered")
        if self.seconds:
            time.sleep(self.seconds)
        box, text = tuple(page.state["box"].tolist()), f"{self.word} {page.width}"
        line = Region(0, "line", box, 0.5, None, 0, "body", text, ("甲", "𥙊"), (0.25, 0.125), {"width": page.width})
        return replace(
            page,
            text=text,
            regions=[line._replace(id="none") if page.width == UNFIT else line] * (page.width % 3),
            evidence={"../place 1.png": text.encode()} if self.evidence else {},
        )

    def _taken(self, stage, pages):
        if self.journal:
            with (self.journal / stage).open("a") as log:
                log.writelines(f"{os.getpid()}\t{page.document}\t{page.number}\n" for page in pages)
            while (self.journal / f"hold-{stage}").exists():
                time.sleep(0.05)
            if (self.journal / "broken-machine").exists():
                raise DeviceError("The GPU failed.")
        return pages
