"""Writes messages to gpuscope."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from .originals import json, os, time

MOST_SITES = 64
MOST_STACK_FRAMES = 32
MOST_HOLDERS = 8
MOST_TRACED_CHANGES = 24_000
MOST_LINE_BYTES = 512 * 2**10
# Usage is sent at most this often.
USAGE_INTERVAL_S = 0.1

# A larger file means that nobody is reading it.
_MOST_FILE_BYTES = 16 * 2**20
_PATH = os.environ.get("GPUSCOPE_AGENT_EVENTS", "")


class Origin(NamedTuple):
    """Whose message it is."""

    allocator: str
    cuda_index: int | None = None
    uuid: str | None = None


def _known(fields: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


def send(origin: Origin, kind: str, fields: Mapping[str, object], time_s: float | None = None) -> None:
    """Leaves out the fields that are None, and drops the message if gpuscope has gone."""
    message = {
        "pid": os.getpid(),
        "allocator": origin.allocator,
        "uuid": origin.uuid,
        "cudaIndex": origin.cuda_index,
        "timeMs": round((time_s or time.time()) * 1000, 1),
        kind: _known(fields),
    }
    line = f"{json.dumps(_known(message), separators=(',', ':'))}\n".encode()
    try:
        file = os.open(_PATH, os.O_WRONLY | os.O_APPEND)
        try:
            if os.fstat(file).st_size <= _MOST_FILE_BYTES:
                os.write(file, line)
        finally:
            os.close(file)
    except OSError as error:
        # One with no number, such as a TimeoutError, comes from a signal handler of the job's.
        if error.errno is None:
            raise


_versions: dict[str, str] = {}
_problems: set[tuple[str, str]] = set()


def announce(framework: str, version: object) -> None:
    if isinstance(version, str):
        _versions[framework] = str.__str__(version)
    send(Origin(framework), "agent", {"framework": framework, "version": _versions.get(framework)})


def report_problem(framework: str, problem: str) -> None:
    """Each is sent once."""
    if (framework, problem) not in _problems:
        _problems.add((framework, problem))
        status = {"framework": framework, "version": _versions.get(framework), "problem": problem}
        send(Origin(framework), "agent", status)
