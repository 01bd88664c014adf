"""Print the text of a job's pages: python scripts/show_text.py DEST"""

import sys

from inkmill_worker.results import Results

for page in Results(sys.argv[1]).pages(regions=False):
    print(f"\n{page.document}, page {page.number}\n{page.text}")
