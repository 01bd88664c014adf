"""What lies in Redis. All of it can be lost at any moment, at the cost of some repeated work."""

from __future__ import annotations

import json
import os
import time
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import combinations
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import redis
from redis.backoff import ConstantBackoff
from redis.exceptions import AskError, ClusterCrossSlotError, ClusterDownError, NoPermissionError
from redis.retry import Retry

from inkmill.errors import SetupError, UsageError
from inkmill_worker.execution.crash_counts import CrashCounts
from inkmill_worker.runners.celery.queues import QUEUES
from inkmill_worker.system.logs import keep_secret, redacted

LEASE = float(os.environ.get("INKMILL_LEASE", 30))
"""Seconds after which a silent worker's messages go to another."""
TIMEOUTS = {"socket_timeout": 10, "socket_connect_timeout": 5}
_POOLS = [pool for size in range(len(QUEUES)) for pool in combinations(QUEUES, size + 1)]
_WORKERS = "inkmill:workers"
_PRESENCE_SECONDS = 10
_PROBLEM_SECONDS = 15
_CLAIM_SECONDS = 2
_CRASH_COUNT_SECONDS = 24 * 3600
_CERTIFICATE_CHECKS = ("required", "optional", "none")
_CLUSTER_ERRORS = (ClusterCrossSlotError, ClusterDownError, AskError)


class BrokerError(SetupError):
    """Redis is away, full or refusing."""


class Message(NamedTuple):
    stage: str
    plan: str
    shard: tuple[int, int]
    lease: tuple[bytes, float] | None
    """For one that a worker holds: its tag, and when the worker last renewed it."""


class Snapshot(NamedTuple):
    messages: list[Message]
    processes: Counter[str]
    """Live worker processes, by the queues that they serve."""
    slots: int
    problem: str | None


def unacked_key(queues: Collection[str]) -> str:
    """The hash of the messages held by the workers that serve exactly these queues."""
    return "unacked:" + "+".join(queue for queue in QUEUES if queue in queues)


def pool_keys(queues: Collection[str]) -> dict[str, str]:
    """Kombu's options. With keys of its own, a pool can be scaled on the work that it holds."""
    key = unacked_key(queues)
    return {"unacked_key": key, "unacked_index_key": f"{key}:index", "unacked_mutex_key": f"{key}:mutex"}


def task_id(plan: str, shard: tuple[int, int]) -> str:
    return f"inkmill/{plan}/{shard[0]}/{shard[1]}/{os.urandom(6).hex()}"


def normalised_url(url: str) -> str:
    """The address as both redis-py and Kombu understand it. Left alone, Kombu would accept any certificate."""
    base, _, query = url.partition("?")
    if not base.lower().startswith("rediss:"):
        return url
    options = dict(parse_qsl(query))
    given = options.get("ssl_cert_reqs", "required")
    options["ssl_cert_reqs"] = given.lower().removeprefix("ssl.").removeprefix("cert_")
    if options["ssl_cert_reqs"] not in _CERTIFICATE_CHECKS:
        raise UsageError(f"ssl_cert_reqs in the broker's address is required, optional or none, not {given!r}.")
    return f"{base}?{urlencode(options, safe='/')}"


class Broker(CrashCounts):
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            keep_secret(parts.password or "", unquote(parts.password or ""))
            if parts.scheme not in ("redis", "rediss") or "@" in parts.path + parts.query + parts.fragment:
                raise ValueError
            self.name = f"{parts.hostname}:{parts.port or 6379}"
            self._redis: Any = redis.Redis.from_url(
                normalised_url(url), retry=Retry(ConstantBackoff(0.1), 1), **TIMEOUTS
            )
        except ValueError:
            raise UsageError(
                "The broker's address has the form redis://[:PASSWORD@]HOST[:PORT][/DB], or rediss:// for TLS. "
                "Percent-encode a password that holds / ? or #."
            ) from None

    def require(self, seconds: float) -> None:
        """Wait that long for Redis to answer. A fault that no waiting mends raises a plain `SetupError` at once."""
        deadline = time.monotonic() + seconds
        while True:
            try:
                # Like the workers' own requests it spans all the queues, which no cluster or sharding proxy allows.
                self._redis.exists(*QUEUES)
                return
            except TypeError as error:
                raise UsageError(f"The broker's address has an option that does not fit it: {error}.") from None
            except redis.RedisError as error:
                if fault := _permanent_fault(error):
                    raise SetupError(redacted(f"Redis at {self.name} {fault}")) from None
                if time.monotonic() > deadline:
                    raise self._failed(error) from error
            time.sleep(0.5)

    def snapshot(self, plan: str) -> Snapshot:
        """Every message of every job, at one instant."""
        pools = [pool_keys(pool) for pool in _POOLS]
        (now, _), workers, problem, *found = self._do(
            ("TIME",),
            ("ZRANGE", _WORKERS, 0, -1, "WITHSCORES"),
            ("GET", f"inkmill:problem:{plan}"),
            *(("LRANGE", queue, 0, -1) for queue in QUEUES),
            *(("HGETALL", keys["unacked_key"]) for keys in pools),
            *(("ZRANGE", keys["unacked_index_key"], 0, -1, "WITHSCORES") for keys in pools),
        )
        queues, held, indexes = found[: len(QUEUES)], found[len(QUEUES) : -len(pools)], found[-len(pools) :]
        messages = [_message(json.loads(text), None) for queue in queues for text in queue]
        for texts, index in zip(held, indexes, strict=True):
            renewed = _scores(index)
            messages += [_message(json.loads(text)[0], (tag, renewed.get(tag, 0))) for tag, text in texts.items()]
        live = [json.loads(worker) for worker, until in _scores(workers).items() if until > now]
        processes = Counter({queue: sum(count for _, served, count in live if queue in served) for queue in QUEUES})
        slots = sum(count for *_, count in live)
        return Snapshot(list(filter(None, messages)), processes, slots, problem and problem.decode())

    def claim(self, plan: str, shard: tuple[int, int]) -> bool:
        """Whether this driver is the one to publish the shard now. Afterwards the others see its message."""
        return bool(self._do(("SET", f"inkmill:claim:{plan}:{shard[0]}:{shard[1]}", 1, "NX", "EX", _CLAIM_SECONDS))[0])

    def report(self, plan: str, problem: str) -> None:
        """Tell the job's driver why a worker cannot do its work."""
        with suppress(BrokerError):
            self._do(
                ("SET", f"inkmill:problem:{plan}", redacted(problem).encode(errors="replace"), "EX", _PROBLEM_SECONDS)
            )

    def announce(self, name: str, queues: Collection[str], processes: int, held: Iterable[str]) -> None:
        """Say that a worker is alive, and renew the lease on the messages that it holds."""
        ((now, _),) = self._do(("TIME",))
        self._do(
            *(("ZADD", pool_keys(queues)["unacked_index_key"], "XX", time.time(), tag) for tag in held),
            ("ZREMRANGEBYSCORE", _WORKERS, 0, now),
            ("ZADD", _WORKERS, now + _PRESENCE_SECONDS, json.dumps([name, list(queues), processes])),
        )

    def _add(self, work: str, change: int) -> int:
        key = f"inkmill:crashes:{work}"
        count = int(self._do(("INCRBY", key, change), ("EXPIRE", key, _CRASH_COUNT_SECONDS))[0])
        if count <= 0:
            self._forget(work)
        return count

    def _forget(self, work: str) -> None:
        with suppress(BrokerError):
            self._do(("DEL", f"inkmill:crashes:{work}"))

    def _do(self, *commands: tuple[Any, ...]) -> list[Any]:
        transaction = self._redis.pipeline()
        for command in commands:
            transaction.execute_command(*command)
        try:
            return list(transaction.execute())
        except redis.RedisError as error:
            raise self._failed(error) from error

    def _failed(self, error: redis.RedisError) -> BrokerError:
        return BrokerError(redacted(f"Cannot use Redis at {self.name}: {error}"))


def _permanent_fault(error: redis.RedisError) -> str | None:
    if isinstance(error, redis.AuthenticationError):
        return "refused the password."
    if isinstance(error, _CLUSTER_ERRORS) or "cluster mode" in str(error):
        return "runs in cluster mode, which Celery cannot use. Give the address of a single Redis."
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return f"cannot be trusted. Name its authority with ?ssl_ca_certs=FILE. {error}"
    if isinstance(error, NoPermissionError) or "DB index" in str(error):
        return f"refused the first request: {error}."
    return None


def _scores(answer: list[Any]) -> dict[bytes, float]:
    """Redis sends pairs or a flat list, depending on the protocol's version."""
    pairs = answer if answer and not isinstance(answer[0], bytes) else zip(answer[::2], answer[1::2], strict=True)
    return {member: float(score) for member, score in pairs}


def _message(envelope: dict[str, Any], lease: tuple[bytes, float] | None) -> Message | None:
    match str(envelope.get("headers", {}).get("id")).split("/"):
        case ["inkmill", plan, part, index, _]:
            return Message(envelope["headers"]["task"].rpartition(".")[2], plan, (int(part), int(index)), lease)
    return None
