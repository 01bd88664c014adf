import os
import subprocess
from pathlib import Path

from benchmarks.speed.timed import environment, readings
from harness.servers import INKMILL


def test_the_stopwatch_finds_the_parts_that_it_times(tmp_path):
    command = [*INKMILL, "run", "books", Path(__file__).parents[1] / "examples/book", "--out", tmp_path / "job"]
    subprocess.run(command, env=os.environ | environment(tmp_path / "readings"), check=True)
    seconds, _ = readings(tmp_path / "readings")
    assert {"fetching", "decoding", "characters", "glyphs", "Python", "writing"} <= seconds.keys()
