"""How candidates, leases and results look to the Lua scripts."""

import struct
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgpack

from dd_crawler.records import Candidate, Lease, Outcome, Permit
from dd_crawler.urls import fingerprint

# Fingerprint, lapses, attempts, family and parent; then the URL; then a newline and any extras.
# lua/lib/queue.lua knows these positions.
_HEADER = struct.Struct(">8sBBI16s")
# After the URL of a candidate with `no_referrer`. A URL never has a tab of its own.
_NO_REFERRER = b"\t"
_NO_PARENT = bytes(16)
_REFRESH_BOOST = 10**13  # as in lua/lib/state.lua
UNKNOWN_PARENT = b"\xff" * 16  # of a page that is kept only to be read for its links
FAILED_LIST = "failed"
# Skips that leave no page missing: it has none, or the user has it or dropped it.
_SETTLED = ("no_content", "saved_as_file", "covered", "item_dropped", "ignored")


def pack(value: Any) -> bytes:
    """Redis's msgpack has no binary type: bytes and text are both its strings."""
    packed: bytes = msgpack.packb(value, use_bin_type=False)
    return packed


def unpack(packed: bytes) -> Any:
    """Strings come back as bytes, except the keys of the outermost map."""
    value = msgpack.unpackb(packed, raw=True, strict_map_key=False)
    return {key.decode(): item for key, item in value.items()} if isinstance(value, dict) else value


def columns(rows: Iterable[Sequence[Any]]) -> list[Any]:
    """Lua unpacks a few long lists in much less time than many short ones."""
    return list(zip(*rows, strict=True))


def record_of(candidate: Candidate, extras: Mapping[str, Any] | None) -> bytes:
    known_as = candidate.fingerprint or fingerprint(candidate.url)
    record = _HEADER.pack(known_as, 0, 0, candidate.family, candidate.parent)
    record += candidate.url.encode() + _NO_REFERRER * candidate.no_referrer
    return record + b"\n" + msgpack.packb(extras) if extras else record


def encode_candidate(site: str, candidate: Candidate) -> tuple[Any, ...]:
    record = record_of(candidate, candidate.extras)
    return site, candidate.priority, record, candidate.evidence, candidate.depth, candidate.role


def decode_record(record: bytes, depth: int = 0, priority: int = 0) -> Candidate:
    known_as, _, _, family, parent = _HEADER.unpack_from(record)
    url, _, extras = record[_HEADER.size :].partition(b"\n")
    return Candidate(
        url.removesuffix(_NO_REFERRER).decode(),
        depth,
        priority,
        b"" if parent == _NO_PARENT else parent,
        family=family,
        extras=msgpack.unpackb(extras) if extras else None,
        fingerprint=known_as,
        no_referrer=url.endswith(_NO_REFERRER),
    )


def urls_of(records: Iterable[bytes]) -> list[str]:
    start = _HEADER.size
    return [r[start:].partition(b"\n")[0].removesuffix(_NO_REFERRER).decode() for r in records]


def fingerprint_of(record: bytes) -> bytes:
    return record[:8]


def decode_lease(claimed: list[Any]) -> tuple[Lease, list[Any]]:
    """The lease, and what decode_permit needs."""
    token, entry, has_item, on_seed_host, refusal, *grant = claimed
    site, priority, record, evidence, depth = msgpack.unpackb(entry, raw=True)
    if priority > _REFRESH_BOOST // 2:
        priority -= _REFRESH_BOOST
    candidate = decode_record(record, depth, priority)
    candidate.evidence = evidence
    lease = Lease(token.decode(), site.decode(), candidate, record[9], record[8])
    lease.on_seed_host, lease.has_item = on_seed_host, has_item
    lease.refusal = refusal.decode() if refusal else None
    return lease, grant


def decode_permit(token: str, site: str, grant: list[Any], asked_at: float) -> Permit:
    holds_gate, address, wait = grant
    permit = Permit(token, site, holds_gate, asked_at)
    if address:
        permit.address, permit.leaves_at = address.decode(), time.monotonic() + wait / 1000
    return permit


def why_missing(outcome: str | None, reason: str | None) -> str | None:
    if outcome == Outcome.FAILED:
        return f"failed/{reason or 'unknown'}"
    if outcome == Outcome.AUTH_WALL:
        return str(outcome)
    return reason if outcome == Outcome.SKIPPED and reason not in _SETTLED else None


def encode_result(lease: Lease) -> dict[str, Any]:
    result = lease.result
    encoded: dict[str, Any] = {"token": lease.token}
    if result.left_out:
        encoded["left_out"] = result.left_out
    if result.retry_in is not None:
        return {**encoded, "retry_in": result.retry_in * 1000}
    encoded |= {
        "missing": why_missing(result.outcome, result.reason),
        "relies_on": result.relies_on,
        "outcome": result.outcome,
        "reason": result.reason,
        "item": result.wrote_item,
        "score": result.score,
        "unproductive": result.unproductive,
        "requeue_lists": result.requeue_lists or None,
    }
    if result.validators is not None:
        extras = {**(lease.candidate.extras or {}), "validators": result.validators}
        encoded["record"] = record_of(lease.candidate, extras)
        encoded["recrawl_factor"] = extras.get("recrawl_factor")
    return {key: value for key, value in encoded.items() if value is not None}
