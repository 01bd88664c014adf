"""Where a job's files lie in DEST, and how they are told from anyone else's."""

import re

TABLES = ("pages", "regions", "documents")
EVIDENCE = "evidence"
CORRECTIONS = "corrections"
COLLATION_TABLES = "collation"
SUCCESS = "_SUCCESS"
RECEIPT = "receipt.json"
PLANS = "_job/plans"
PARTS = "_job/parts"
CARRIED = "_job/carried"
SKIPPED = "_job/skipped"
UNSEEN = "_job/unseen"
OLD_EVIDENCE = "_job/old-evidence"
EXPORTS = "_job/exports"
"""The records of exports. Below it lies the folder of each: its path in DEST after `in/`, or a hash after `out/`."""
WORK = "_job/work"
HEARTBEAT = "_job/driver.json"
CANCELLED = "_job/cancelled"
PARTIAL = "-partial"
"""Ends the name of a table's file that lacks some of its part's shards."""

PLAN_ID = r"(?P<plan_id>(?P<plan>\d+)-[0-9a-f]{12})"
PLAN_KEY = re.compile(rf"{PLANS}/\d{{6,}}\.json")
TABLE_KEY = re.compile(rf"(?:{'|'.join(TABLES)})/(?P<name>(?P<part>part-\d+-(?P<plan>\d+))(?:{PARTIAL})?)\.parquet")
DRAFT_KEY = re.compile(r"(?:.*/)?\.[0-9a-f]{16}\.draft")
_OTHER_KEY = re.compile(
    rf"_job(?:/.*)?|{SUCCESS}|{re.escape(RECEIPT)}|{CORRECTIONS}/.*\.jsonl?"
    rf"|{COLLATION_TABLES}/variants-\d+-[0-9a-f]{{6}}\.xlsx"
    rf"|{EVIDENCE}/[0-9a-f]{{2}}/[\w-]*-p\d+-[\w-]*-[0-9a-f]{{14}}\.[\w-]+"
)


def plan_key(number: int) -> str:
    return f"{PLANS}/{number:06d}.json"


def table_key(table: str, part_name: str) -> str:
    return f"{table}/{part_name}.parquet"


def is_job_key(key: str) -> bool:
    """Whether a job would give a file this name. That is reason enough not to read it, but not to delete it."""
    return any(pattern.fullmatch(key) for pattern in (_OTHER_KEY, TABLE_KEY, DRAFT_KEY))
