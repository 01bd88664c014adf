"""The commands of examples/README.md give the tables that it shows."""

import csv
import re
import shlex
import subprocess

import pytest

from harness.servers import INKMILL


@pytest.mark.parametrize("title", ["Contracts", "Bills"])
def test_the_documented_commands_give_the_documented_table(request, tmp_path, title):
    (tmp_path / "examples").symlink_to(request.config.rootpath / "examples")
    readme = (tmp_path / "examples/README.md").read_text(encoding="utf-8")
    section = readme.split(f"\n## {title}\n")[1].split("\n## ")[0]
    for command in re.findall(r"^inkmill (.+)", section.replace("\\\n", ""), re.MULTILINE):
        done = subprocess.run([*INKMILL, *shlex.split(command)], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    table = re.findall(r"^\| (.+)\|$", section, re.MULTILINE)
    columns, *expected = ([cell.strip() for cell in row.split("|")] for row in table)
    sheet = tmp_path / re.search(r"`(\S+\.csv)`", section)[1]
    rows = csv.DictReader(sheet.read_text(encoding="utf-8-sig").splitlines())
    assert [[row[column] for column in columns] for row in rows] == expected
