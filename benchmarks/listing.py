"""CPU seconds and peak memory to put the files of one flat folder in order. The disk's own time is left out.

python benchmarks/listing.py [FILES]
"""

import argparse
import resource
import tempfile
import time
from unittest.mock import patch

from inkmill.files.walk import Found
from inkmill_worker.sources import addresses, list_sources

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("files", nargs="?", type=int, default=1_000_000)
files = parser.parse_args().files


def scattered(root, _):
    names = (f"leaf {index * 7919 % files}.jpg" for index in range(files))
    return (Found(name, f"{root}/{name}", 400_000, time.time_ns()) for name in names)


with tempfile.TemporaryDirectory() as folder, patch.object(addresses, "walk", scattered):
    began = time.process_time()
    listed = sum(1 for _ in list_sources([folder]))
    seconds = time.process_time() - began
print(f"{listed:,} files: {seconds:.1f} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB")
