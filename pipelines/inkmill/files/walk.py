"""Walking a folder of scans, and the order in which people number them."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Collection, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

_LITTER = re.compile(
    r"(?:^|/)(?:(?:__MACOSX|@eaDir|\$RECYCLE\.BIN|System Volume Information|\.(?:Trash[^/]*|AppleDouble|thumbnails"
    r"|Spotlight-V100|fseventsd|snapshots?|ipynb_checkpoints|git))/"
    r"|(?:(?:eh)?thumbs\.db|\.DS_Store|desktop\.ini|(?:\._|~\$)[^/]*)$)",
    re.IGNORECASE,
)
_DIGITS = {
    digit: value for digits in ("〇一二三四五六七八九", "零壹貳參肆伍陸柒捌玖") for value, digit in enumerate(digits)
}
_DIGITS |= {"贰": 2, "叁": 3, "陆": 6}
_TENS = {"十": 10, "拾": 10, "廿": 20, "卅": 30, "百": 100, "佰": 100, "千": 1000, "仟": 1000}
_SERIES = "首上中下" + "甲乙丙丁戊己庚辛壬癸"
"""Words that number the parts of a book, in order."""
_NUMBER = re.compile(f"[0-9]+|[{''.join(_DIGITS | _TENS)}]+|[{_SERIES}]")


class Found(NamedTuple):
    name: str
    """Relative to the folder walked, with forward slashes."""
    path: str
    size: int = 0
    modified: int = 0
    error: str | None = None


def walk(root: str, exclude: Collection[str] = ()) -> Iterator[Found]:
    """Every file below `root`, in no order. Links are followed, but never into `exclude` or round a circle."""
    return _walk(root, "", frozenset(_identity(folder) for folder in (root, *exclude) if Path(folder).is_dir()))


def is_litter(name: str) -> bool:
    """Whether a path is one that operating systems leave among a user's files."""
    return _LITTER.search(name) is not None


def suffix_of(name: str) -> str:
    _, dot, suffix = name.rpartition(".")
    return "." + suffix.lower() if dot and "/" not in suffix else ""


def natural_key(name: str) -> bytes:
    """Sorts paths as a reader would: 2 before 10, 卷二 before 卷十, 上 before 下, and files before subfolders."""
    folder, _, file = name.rpartition("/")
    stem = file.rpartition(".")[0] or file
    return f"{_folder_key(folder)}\0{_numbered(stem)}\0{file}".encode(errors="surrogatepass")


@lru_cache(1024)
def _folder_key(folder: str) -> str:
    return "".join(f"\1{_numbered(part)}\0{part}\0" for part in folder.split("/") if part)


def _numbered(text: str) -> str:
    return _NUMBER.sub(_sortable, unicodedata.normalize("NFKC", text).casefold())


def _sortable(match: re.Match[str]) -> str:
    number = match[0]
    if number in _SERIES:
        # 卷首 comes before 卷一.
        return "\2" if number == "首" else "\4" + chr(32 + _SERIES.index(number))
    digits = (number if number.isascii() else str(_chinese_value(number))).lstrip("0")
    return f"\3{chr(32 + len(digits))}{digits}"


def _chinese_value(numeral: str) -> int:
    """Both 一百二十 and 一二〇 are 120."""
    total = run = 0
    for character in numeral:
        if character in _TENS:
            total, run = total + (run or 1) * _TENS[character], 0
        else:
            run = 10 * run + _DIGITS[character]
    return total + run


def _walk(folder: str, prefix: str, barred: frozenset[tuple[int, int]]) -> Iterator[Found]:
    try:
        children = os.scandir(folder)
    except OSError as error:
        yield Found(
            prefix.rstrip("/") or Path(folder).name, folder, error=f"The folder cannot be read: {error.strerror}."
        )
        return
    with children:
        for child in children:
            name = prefix + child.name
            try:
                status = child.stat()
            except OSError as error:
                yield Found(name, child.path, error=f"The file cannot be opened: {error.strerror}.")
                continue
            if child.is_file():
                yield Found(name, child.path, status.st_size, status.st_mtime_ns)
            elif child.is_dir() and (identity := _identity(child.path)) not in barred:
                yield from _walk(child.path, name + "/", barred | {identity})


def _identity(folder: str) -> tuple[int, int]:
    status = Path(folder).stat()
    return status.st_dev, status.st_ino
