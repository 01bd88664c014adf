"""Write pipelines/inkmill/variants.txt from Unihan_Variants.txt.bz2 (Debian's unicode-data has it)."""

import bz2
import sys
from collections import defaultdict
from pathlib import Path

from inkmill import variants

HEADER = """\
# Rare forms of characters, each after the one common character that it is a variant of. Made by
# scripts/unihan_variants.py from kSemanticVariant and kZVariant of the Unihan database, which is
# © Unicode, Inc. and used under the Unicode License (https://www.unicode.org/license.txt).
"""


def main(source):
    usual_forms = defaultdict(set)
    for line in bz2.decompress(Path(source).read_bytes()).decode().splitlines():
        if line.startswith("U+") and line.split("\t")[1] in ("kSemanticVariant", "kZVariant"):
            form, *others = (chr(int(word[2:].partition("<")[0], 16)) for word in line.split() if word[0] == "U")
            if not variants.is_common(form):
                usual_forms[form].update(filter(variants.is_common, others))
    groups = defaultdict(str)
    for form, usual in sorted(usual_forms.items()):
        if len(usual) == 1:
            groups[min(usual)] += form
    words = [usual + forms for usual, forms in sorted(groups.items())]
    lines = [" ".join(words[start : start + 20]) + "\n" for start in range(0, len(words), 20)]
    variants.TABLE.write_text(HEADER + "".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
