import io
import json
import os
import random
import struct
import zipfile
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkmill.errors import PageError, SetupError, UsageError
from inkmill.files.walk import natural_key
from inkmill_worker.sources import Entry, Opener, Skipped, archives, list_sources, lists, opener
from inkmill_worker.sources.entries import contained
from inkmill_worker.store import open_store
from tests.inputs.samples import encoded, marked, pdf, widths


def scan(width):
    """The width tells the tests which file was opened."""
    return encoded(marked((width, 9)), "PNG")


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, data in files.items() if isinstance(files, dict) else files:
            archive.writestr(name, data)
    return file.getvalue()


@pytest.fixture
def folder(tmp_path):
    return str(tmp_path)


@pytest.fixture(params=["folder", "s3"])
def root(request):
    return request.getfixturevalue(request.param)


def fill(root, files):
    store = open_store(root)
    for name, data in files.items():
        store.write(name, data.encode() if isinstance(data, str) else data)


def skipped(*sources):
    return {item.name: item.reason for item in list_sources(sources) if isinstance(item, Skipped)}


@pytest.mark.parametrize(
    "names",
    [
        "1.jpg 1a.jpg 1b.jpg 2.JPG 0010.jpg 999.jpg 1000.jpg a.jpg B.jpg 1/1.jpg 2/1.jpg 10/1.jpg",
        "卷首 卷一 卷二上 卷二中 卷二下 卷十 卷十一 卷廿一 卷九十九 卷一百 卷一〇一 卷一百零二 卷一百二十 卷末",
        "v1.2.tif v1.10.tif v２.tif v11.tif",
    ],
)
def test_natural_order(names):
    shuffled = names.split()
    random.Random(0).shuffle(shuffled)
    assert sorted(shuffled, key=natural_key) == names.split()


@settings(derandomize=True)
@given(st.text("./\\:C a\0"))
def test_no_name_leads_out_of_a_folder(name):
    assert not {"", ".", ".."} & set(contained(name).split("/"))
    assert not {"\\", "\0"} & set(contained(name))


def test_a_folder_loses_nothing_and_says_what_it_skipped(root):
    scans = {"10.JPG": 4, "2 a.b.png": 3, "no extension": 6, "wrong.txt": 7, "卷十/1.tif": 9, "卷二/1.tif": 8}
    litter = ["Thumbs.db", ".DS_Store", "._10.JPG", "__MACOSX/卷十/1.tif"]
    fill(root, {name: scan(width) for name, width in scans.items()} | dict.fromkeys(litter, scan(5)))
    fill(root, {"notes.xml": "<a/>", "draft.docx": zipped({"a.png": scan(5)}), "11.jpg": "", "out/a.png": scan(5)})
    assert widths(root, exclude=[f"{root}/out"]) == [
        *[("2 a.b.png", 3), ("10.JPG", 4), ("11.jpg", "The file is empty."), ("no extension", 6), ("wrong.txt", 7)],
        *[("卷二/1.tif", 8), ("卷十/1.tif", 9)],
    ]
    assert skipped(root) == dict.fromkeys(litter, "system file") | dict.fromkeys(
        ["notes.xml", "draft.docx"], "not a scan"
    )


def test_another_jobs_evidence_is_not_read(folder):
    fill(folder, {"1.png": scan(3), "old/_job/plans/1.json": "{}", "old/evidence/1.png": scan(4)})
    assert widths(folder) == [("1.png", 3)]


def test_links_and_names_that_are_no_text(tmp_path):
    (tmp_path / os.fsdecode(b"\xbe\xed.png")).write_bytes(scan(3))
    (tmp_path / "circle").symlink_to(tmp_path)
    (tmp_path / "gone.png").symlink_to(tmp_path / "absent")
    os.mkfifo(tmp_path / "pipe")
    assert widths(tmp_path) == [
        ("%BE%ED.png", 3),
        ("gone.png", "The file cannot be opened: No such file or directory."),
    ]
    json.dumps(list(list_sources([tmp_path])), ensure_ascii=False).encode()


def test_sources_that_share_a_name_are_told_apart(root):
    fill(root, {"a/scans/1.png": scan(3), "b/scans/1.png": scan(4), "b/scans/2.png": scan(5), "c/3.png": scan(6)})
    assert widths(f"{root}/b/scans", f"{root}/a/scans", f"{root}/c") == [
        *[("b/scans/1.png", 4), ("b/scans/2.png", 5), ("a/scans/1.png", 3), ("3.png", 6)]
    ]
    assert widths(f"{root}/a/scans/1.png", f"{root}/b/scans/1.png") == [("a/scans/1.png", 3), ("b/scans/1.png", 4)]
    assert widths(f"{root}/c", f"{root}/c/3.png") == [("3.png", 6)]


def test_a_missing_source_stops_the_job(root):
    with pytest.raises(SetupError, match="no file or folder"):
        widths(f"{root}/absent")


def test_a_file_that_goes_after_listing_fails(root):
    fill(root, {"1.png": scan(3), "2.zip": zipped({"1.png": scan(3)})})
    entries = list(list_sources([root]))
    open_store(root).delete(["1.png", "2.zip"])
    for entry in entries:
        with Opener() as files, pytest.raises(PageError, match="does not exist"):
            files.prefetch(entry)
            files.open(entry)


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_an_archive(root):
    names = ["10.png", "2.png", "2.png", "../../up.png", "/x.png", "C:\\dir\\y.png", "__MACOSX/._2.png"]
    members = [(name, scan(width)) for width, name in enumerate(names, 3)]
    fill(root, {"b.ZIP": zipped([*members, ("z.zip", zipped({"1.png": scan(3)}))]), "c.zip": zipped(members)[:-30]})
    *read, (_, nested), (_, cut) = sorted(widths(root), key=lambda pair: isinstance(pair[1], str))
    assert read == [
        (f"b.ZIP/{name}", width)
        for name, width in [
            ("2.png", 4),
            ("2 (2).png", 5),
            ("10.png", 3),
            ("up.png", 6),
            ("x.png", 7),
            ("dir/y.png", 8),
        ]
    ]
    assert "inside an archive" in nested
    assert "truncated" in cut


def zipped_in(encoding, names):
    """With names that are not marked as UTF-8."""
    spelled = {chr(ord("Z") - index) * len(raw): raw for index, raw in enumerate(n.encode(encoding) for n in names)}
    data = zipped({stand_in: scan(3) for stand_in in sorted(spelled)})
    for stand_in, name in spelled.items():
        data = data.replace(stand_in.encode(), name)
    return data


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("gbk", "论语卷二.png 论语卷十.png"),
        ("gbk", "論語卷二.png 論語卷十.png"),
        ("gbk", "史記/001.png"),
        ("gbk", "图片/1.png"),
        ("gbk", "禮記/001.png"),
        ("gbk", "目录/1.png"),
        ("big5", "論語卷二.png 論語卷十.png"),
        ("big5", "禮記/001.png"),
        ("big5", "許蓋/卷二成功"),
        ("cp932", "ほん巻二.png ほん巻十.png"),
        ("utf-8", "卷二.png 卷十.png"),
        ("utf-8", "Bücher.png Книга.png"),
        ("cp437", "Bücher.png été.png"),
        ("cp437", "Übersicht.png"),
    ],
)
def test_names_in_a_windows_code_page(folder, encoding, names):
    fill(folder, {"b.zip": zipped_in(encoding, names.split())})
    assert widths(folder) == [(f"b.zip/{name}", 3) for name in names.split()]


def test_an_archives_own_unicode_name_needs_no_guess(folder):
    raw, unicode = "계약.png".encode("cp949"), "계약.png".encode()
    info = zipfile.ZipInfo("Z" * len(raw))
    info.extra = struct.pack("<HHBI", 0x7075, 5 + len(unicode), 1, zlib.crc32(raw)) + unicode
    fill(folder, {"b.zip": zipped([(info, scan(3))]).replace(info.filename.encode(), raw)})
    assert widths(folder) == [("b.zip/계약.png", 3)]


def test_ambiguous_names_are_reported_and_take_an_encoding(caplog):
    def names(encoding, name, given=None):
        file = io.BytesIO(zipped_in(encoding, [name]))
        return [entry.member for entry in archives.members(Entry("b.zip", "/b.zip"), file, given)]

    for guessed in (("big5", "楚辭/1.png"), ("cp949", "계약서.png"), ("cp866", "Договор.png"), ("gbk", "说.png")):
        names(*guessed)
        assert "b.zip are ambiguous" in caplog.text and "--zip-encoding" in caplog.text
        caplog.clear()
    assert names("big5", "楚辭/1.png", "big5") == ["楚辭/1.png"]
    assert names("cp949", "계약서.png", "cp949") == ["계약서.png"]
    assert names("utf-8", "卷二.png") == names("utf-8", "卷二.png", "gbk") == ["卷二.png"]
    assert not caplog.text
    with pytest.raises(PageError, match="not in utf-8"):
        names("big5", "楚辭.png", "utf-8")
    with pytest.raises(UsageError, match="code page"):
        names("big5", "楚辭.png", "chinese-ish")


def test_damaged_locked_and_swollen_members_fail_alone(folder, monkeypatch):
    monkeypatch.setattr(archives, "FREE_MEMBER_BYTES", 100_000)
    data = bytearray(zipped({"1.png": scan(3), "2.png": scan(4), "3.png": scan(5) + bytes(10**6), "4.png": scan(6)}))
    data[60] ^= 0xFF
    data[data.index(b"PK\1\2", data.index(b"PK\1\2") + 1) + 8] |= 1
    fill(folder, {"b.zip": bytes(data)})
    damaged, locked, swollen, whole = (result for _, result in widths(folder))
    assert ("damaged" in damaged, "password" in locked, "limit" in swollen, whole) == (True, True, True, 6)


def test_a_large_member_is_unpacked_to_disk(root, monkeypatch):
    monkeypatch.setattr(opener, "LARGEST_IN_MEMORY", 100)
    fill(root, {"b.zip": zipped({"a.pdf": pdf("", (72, 72))})})
    assert widths(root) == widths(root) == [("b.zip/a.pdf", 300)]


@pytest.mark.parametrize(
    "text",
    [
        "b.png\nsub/a, c.png\n卷.png",
        "\ufeffpath\r\nb.png\r\n\r\nsub\\a, c.png\r\n卷.png\r\n",
        "Volume list;;\r\n;;\r\nNo;File Name;Size\r\n1;b.png;1,5\r\n2; sub/a, c.png ;2,5\r\n;;\r\n3;卷.png;1\r\n",
        'sep=,\nkind,Datei\nleaf,b.png\nimage,"sub/a, c.png"\nimage,./卷.png\n',
        "source\tscan file\rHall\tb.png\rHall\tsub\rHall\t卷.png\r".encode("utf-16"),
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(root, text):
    fill(
        root, {"list.csv": text, "b.png": scan(3), "sub/a, c.png": scan(4), "卷.png": scan(5), "unlisted.png": scan(6)}
    )
    assert widths(f"{root}/list.csv") == [("b.png", 3), ("sub/a, c.png", 4), ("卷.png", 5)]


def test_a_list_with_missing_repeated_and_outside_files(folder):
    fill(folder, {"in/list.csv": "a.png\ngone.png\na.png\n../b.png", "in/a.png": scan(3), "b.png": scan(4)})
    outside = f"{folder}/b.png".lstrip("/")
    assert widths(f"{folder}/in/list.csv") == [("a.png", 3), ("gone.png", "The file does not exist."), (outside, 4)]
    assert skipped(f"{folder}/in/list.csv") == {"a.png": "listed twice"}


def test_a_plain_list_of_names_with_commas_and_a_row_that_comes_twice_running(folder):
    fill(folder, {"list.txt": "Li, Na.png\nLi, Na.png\nWu, Yi.png", "Li, Na.png": scan(3), "Wu, Yi.png": scan(4)})
    assert widths(f"{folder}/list.txt") == [("Li, Na.png", 3), ("Wu, Yi.png", 4)]
    assert skipped(f"{folder}/list.txt") == {"Li, Na.png": "listed twice"}


@pytest.mark.parametrize(
    ("text", "read", "failed", "headings"),
    [
        ("vol1\nvol2\nvol3", "vol2 vol3", "vol1", ""),
        ("Odes\n詩經\nvol2", "vol2", "Odes 詩經", ""),
        ("vol1\na.png", "a.png", "vol1", ""),
        ("vol0\nvol1", "", "vol0 vol1", ""),
        ("vol2\nscan\nvol3", "vol2 scan vol3", "", ""),
        ("scan\nvol2", "scan vol2", "", ""),
        ("vol2\nsource\nvol3", "vol2 vol3", "source", ""),
        ("gone.png,image\na.png,text", "a.png", "gone.png", ""),
        ("gone.png\npath\na.png", "a.png", "gone.png path", ""),
        ("Odes,text\nvol2,scan\nvol3,text", "vol2 vol3", "Odes", ""),
        ("path\nOdes\nvol2", "vol2", "Odes", ""),
        ("scan\nscan/1.png", "scan", "", ""),
        ("source\nvol2", "vol2", "", "source"),
        ("Odes\na.png", "a.png", "", "Odes"),
        ("Shelf,\n2026-01-02,\npath,note\nvol2,x", "vol2", "", "Shelf 2026-01-02"),
    ],
)
def test_no_row_of_a_list_is_dropped_in_silence(folder, text, read, failed, headings):
    fill(folder, dict.fromkeys(["a.png", "vol2/1.png", "vol3/1.png", "scan/1.png"], scan(3)) | {"list.txt": text})
    found = widths(f"{folder}/list.txt")
    assert [name.partition("/")[0] for name, result in found if result == 3] == read.split()
    assert [name for name, result in found if result != 3] == failed.split()
    assert [name.partition(": ")[2] for name in skipped(f"{folder}/list.txt")] == headings.split()


def test_a_list_over_the_limit_is_refused(folder, monkeypatch):
    monkeypatch.setattr(lists, "MAX_BYTES", 10)
    fill(folder, {"list.txt": "a.png\nb.png\n"})
    with pytest.raises(UsageError, match="limit"):
        widths(f"{folder}/list.txt")


def test_a_list_in_s3_cannot_name_local_files(s3, folder):
    fill(folder, {"a.png": scan(3)})
    fill(s3, {"list.csv": f"{folder}/a.png\nfile://{folder}/a.png"})
    assert all("may name only" in result for _, result in widths(f"{s3}/list.csv"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("卷.png".encode("gbk"), "not UTF-8"),
        ("a,b\n1,2", "names no files"),
        ("a.png,b.png", "several columns"),
        ("path,note\na.png,\n,lost", "line 3"),
        ('path\n"a.png\nb.png\nc.png\n', "unclosed quote"),
        ('path,note\na.png,"torn\nb.png,"faded\nc.png,', "line 2: an unclosed quote"),
    ],
)
def test_an_unclear_list_names_the_cause(folder, text, cause):
    fill(folder, {"list.csv": text})
    with pytest.raises(UsageError, match=cause):
        widths(f"{folder}/list.csv")


@pytest.mark.parametrize("packed", [False, True])
def test_a_manifest_among_the_scans_outranks_their_names(folder, packed):
    images = [{"images": [{"resource": {"@id": f"http://127.0.0.1/{name}/full/full/0/default.jpg"}}]} for name in "ca"]
    files = {"a.png": scan(3), "b.png": scan(4), "c.png": scan(5)}
    files["manifest.json"] = json.dumps({"sequences": [{"canvases": images}]})
    fill(folder, {"b.zip": zipped(files)} if packed else files)
    assert [width for _, width in widths(folder)] == [5, 3, 4]


def test_an_entry_survives_json(folder):
    fill(folder, {"b.zip": zipped({"1.png": scan(3)})})
    (entry,) = list_sources([folder])
    assert Entry(*json.loads(json.dumps(entry))) == entry
