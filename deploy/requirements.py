"""Print the dependencies of the image for `cpu` or `cuda`. Only a GPU and training need the gigabytes of torch."""

import re
import sys
import tomllib
from pathlib import Path

needs_torch = {"cpu": False, "cuda": True}[sys.argv[1]]
for requirement in tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]:
    if needs_torch or not re.match(r"torch\b", requirement):
        print(requirement)
