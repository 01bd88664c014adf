"""Where a job's files lie in DEST."""

TABLES = ("pages", "regions", "documents")
EVIDENCE = "evidence"
SUCCESS = "_SUCCESS"
RECEIPT = "receipt.json"
PLANS = "_job/plans"
PARTS = "_job/parts"
CARRIED = "_job/carried"
SKIPPED = "_job/skipped"
WORK = "_job/work"
NOTE = "_job/driver.json"
CANCELLED = "_job/cancelled"


def plan_key(number: int) -> str:
    return f"{PLANS}/{number:06d}.json"


def table_key(table: str, part_name: str) -> str:
    return f"{table}/{part_name}.parquet"
