"""Logs as JSON lines, without secrets."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from inkmill_worker.system.secrets import masked

_secrets: set[str] = set()
_context: dict[str, Any] = {}


def keep_secret(*secrets: str) -> None:
    _secrets.update(filter(None, secrets))


def redacted(text: str) -> str:
    text = masked(text)
    for secret in _secrets:
        text = text.replace(secret, "***")
    return text


@contextmanager
def about(**fields: Any) -> Iterator[None]:
    """Add these to every line that this process logs within the block."""
    _context.update(fields)
    try:
        yield
    finally:
        for name in fields:
            _context.pop(name, None)


class JsonFormatter(logging.Formatter):
    """A record's `extra={"fields": {...}}` joins the line."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": redacted(record.getMessage()),
            **_context,
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[0]:
            line["exception"] = redacted(self.formatException(record.exc_info))
        return json.dumps(line)


class PlainFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redacted(super().format(record))


def log_as_json() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    log_to(handler)


def log_to(handler: logging.Handler) -> None:
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("inkmill_worker").setLevel(logging.INFO)
    logging.captureWarnings(True)
