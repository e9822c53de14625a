"""Background work: a queue in SQLite that pages watch and a worker process empties."""

import json
import os
import pkgutil
import signal
import sqlite3
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from erlens.core import access
from erlens.core.logs import place_of
from erlens.core.workspace import Workspace
from erlens.models.devices import release_gpu_memory
from erlens.models.errors import DamagedError, UserError

State = Literal["queued", "running", "cancelling", "cancelled", "done", "failed"]
# Each lane has its own worker, so that neither a folder nor a night's training holds up a slide.
Lane = Literal["slides", "batch", "long", "queries"]
_IDLE_SECONDS = 900
_REPORT_SECONDS = 0.2
_CANCEL_SECONDS = 3
_MAX_ATTEMPTS = 3
_PACE_SECONDS = 120
_SCHEMA = """CREATE TABLE IF NOT EXISTS jobs (
    key TEXT PRIMARY KEY, lane TEXT, task TEXT, arguments TEXT, submitted REAL,
    state TEXT DEFAULT 'queued', fraction REAL DEFAULT 0, message TEXT DEFAULT '',
    started REAL, cancelled REAL, worker INTEGER,
    attempts INTEGER DEFAULT 0, result TEXT DEFAULT 'null')"""
# Releases before 0.3 queued their tasks under these names.
_MIGRATION = """UPDATE jobs SET task = 'erlens.' || replace(task, 'core.analysis.', 'core.store.')
    WHERE task LIKE 'core.%'"""
_FORGET = "DELETE FROM jobs WHERE key=? AND state IN ('done','failed','cancelled')"
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_RUNNING = [("running",)]
_FOLDERS = "served folders"
_workers: dict[Path, subprocess.Popen[bytes]] = {}


class CancelledError(BaseException):
    """Not an Exception, so that code which skips a bad input does not skip a cancel too."""


@dataclass(frozen=True)
class Job:
    key: str
    state: State
    fraction: float
    message: str
    # When it would have started at its present pace; None while it makes no headway.
    started: float | None
    submitted: float
    result: Any
    arguments: dict[str, Any] = field(default_factory=dict)

    @property
    def active(self) -> bool:
        return self.state in ("queued", "running", "cancelling")

    @property
    def seconds_left(self) -> float | None:
        if self.state != "running" or self.started is None or self.fraction < 0.05:
            return None
        return (time.time() - self.started) * (1 - self.fraction) / self.fraction


class _Pace:
    """Of the last minutes only, as a job may have resumed, slept or waited for a network."""

    def __init__(self) -> None:
        self._reports = deque([(time.time(), 0.0)])

    def start(self, fraction: float) -> float | None:
        self._reports.append((now := time.time(), fraction))
        while now - self._reports[0][0] > _PACE_SECONDS:
            self._reports.popleft()
        then, earlier = self._reports[0]
        return now - fraction * (now - then) / (fraction - earlier) if fraction > earlier else None


def submit(
    workspace: Workspace,
    key: str,
    task: Callable[..., Any],
    lane: Lane = "slides",
    **arguments: Any,
) -> None:
    """Queues `task(workspace, progress=..., **arguments)`, unless `key` is already under way."""
    submit_many(workspace, task, lane, {key: arguments})


def submit_many(
    workspace: Workspace, task: Callable[..., Any], lane: Lane, calls: Mapping[str, dict[str, Any]]
) -> None:
    """Arguments by key. A job that is waiting in another lane moves to the slides lane if asked."""
    name, now, folders = f"{task.__module__}:{task.__name__}", time.time(), access.served_folders()
    # The worker may belong to another instance on this workspace, with other limits.
    limit = {} if folders is None else {_FOLDERS: os.pathsep.join(map(str, folders))}
    insert = (
        "INSERT INTO jobs (key, lane, task, arguments, submitted) VALUES (?,?,?,?,?) "
        "ON CONFLICT DO UPDATE SET lane=excluded.lane "
        "WHERE state='queued' AND excluded.lane='slides'"
    )
    rows = [(key, lane, name, json.dumps(given | limit), now) for key, given in calls.items()]
    _execute(workspace, [*((_FORGET, (key,)) for key in calls), *((insert, row) for row in rows)])
    _start_worker(workspace, lane)


def hurry(workspace: Workspace, key: str, prefix: str) -> None:
    """Puts a waiting job first. A running one whose key has `prefix` steps back, to run again."""
    step_back = (
        "UPDATE jobs SET state='queued', attempts = attempts - 1 WHERE state='running' AND "
        "instr(key, ?)=1 AND lane = (SELECT lane FROM jobs WHERE key=? AND state='queued')"
    )
    go_first = (
        "UPDATE jobs SET submitted = (SELECT min(submitted) - 0.001 FROM jobs AS other WHERE "
        "lane=jobs.lane AND state IN ('queued','running')) WHERE key=? AND state='queued'"
    )
    _execute(workspace, [(go_first, (key,)), (step_back, (prefix, key))])


def find(workspace: Workspace, key: str) -> Job | None:
    return _select(workspace, "key=?", key).get(key)


def find_all(workspace: Workspace, prefix: str) -> dict[str, Job]:
    return _select(workspace, "instr(key, ?)=1", prefix)


def cancel(workspace: Workspace, *keys: str) -> None:
    update = (
        "UPDATE jobs SET cancelled=?, state = CASE state WHEN 'queued' THEN 'cancelled' "
        "ELSE 'cancelling' END WHERE key=? AND state IN ('queued','running')"
    )
    _execute(workspace, [(update, (time.time(), key)) for key in keys])


def forget(workspace: Workspace, key: str) -> None:
    _sql(workspace, _FORGET, key)


def discard(workspace: Workspace, keys: Iterable[str]) -> None:
    """In whatever state. One that is running stops at its next report."""
    _execute(workspace, [("DELETE FROM jobs WHERE key=?", (key,)) for key in keys])


def forget_mentions(workspace: Workspace, texts: Iterable[str]) -> None:
    """Leaves no finished job that holds one of these, not even in the file's unused space."""
    delete = (
        "DELETE FROM jobs WHERE state IN ('done','failed','cancelled') AND "
        "(instr(key || message, ?) OR instr(arguments || result, ?))"
    )
    _execute(workspace, [(delete, (text, json.dumps(text)[1:-1])) for text in texts])
    _sql(workspace, "VACUUM")


def check(workspace: Workspace) -> None:
    """Reads every row, so that damage is found, and starts no worker."""
    _sql(workspace, "SELECT * FROM jobs")


def _select(workspace: Workspace, condition: str, value: str) -> dict[str, Job]:
    """Looking at unfinished work also replaces a worker that has died."""
    shown = "key, state, fraction, message, started, submitted"
    columns = f"{shown}, result, ifnull(arguments, '{{}}'), lane, cancelled, worker"
    found, busy = {}, set()
    for *fields, result, given, lane, cancelled, worker in _sql(
        workspace, f"SELECT {columns} FROM jobs WHERE {condition}", value
    ):
        job = found[fields[0]] = Job(*fields, *map(json.loads, (result, given)))
        # A long library call never reports, so it never sees its cancel.
        stuck = job.state == "cancelling" and time.time() - cancelled > _CANCEL_SECONDS
        if stuck and _has_worker(workspace, lane):
            with suppress(OSError):
                os.kill(worker, signal.SIGTERM)
        if job.active:
            busy.add(lane)
    for lane in busy:
        _start_worker(workspace, lane)
    return found


def _has_worker(workspace: Workspace, lane: Lane) -> bool:
    try:
        with _lane_lock(workspace, lane).acquire(timeout=0):
            return False
    except Timeout:
        return True


def _start_worker(workspace: Workspace, lane: Lane) -> None:
    lock = _lane_lock(workspace, lane)
    ours = _workers.get(Path(lock.lock_file))
    if ours and ours.poll() is None or _has_worker(workspace, lane):
        return
    with (workspace.jobs / "worker.log").open("ab") as log:
        _workers[Path(lock.lock_file)] = subprocess.Popen(
            [sys.executable, Path(__file__).parents[1] / "cli.py", "worker", lane],
            env=os.environ | {"ERLENS_HOME": str(workspace.root)},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            # Closing the console must not end a night's training. Each system has its own way.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )


def work(workspace: Workspace, lane: Lane) -> None:
    """Runs queued jobs, and stays a while after so that the next finds its model loaded."""
    parent = os.getppid()
    if hasattr(os, "nice"):
        # The viewer's tiles come first, and training last.
        os.nice(19 if lane == "long" else 10)
    try:
        with _lane_lock(workspace, lane).acquire(timeout=2):
            _sql(workspace, _MIGRATION)
            _recover(workspace, lane)
            last_busy = time.monotonic()
            while workspace.jobs.exists():
                if _run_next(workspace, lane):
                    release_gpu_memory()
                    last_busy = time.monotonic()
                elif os.getppid() != parent or time.monotonic() - last_busy > _IDLE_SECONDS:
                    workspace.sweep()
                    return
                else:
                    time.sleep(0.05)
    except Timeout:
        return


def _recover(workspace: Workspace, lane: Lane) -> None:
    """Whatever is marked as running belonged to a worker that was killed."""
    _sql(
        workspace,
        "UPDATE jobs SET message = 'The worker stopped; it may have run out of memory.', state = "
        "CASE WHEN state = 'cancelling' THEN 'cancelled' WHEN attempts < ? THEN 'queued' "
        "ELSE 'failed' END WHERE lane=? AND state IN ('running','cancelling')",
        *(_MAX_ATTEMPTS, lane),
    )


def _run_next(workspace: Workspace, lane: Lane) -> bool:
    claimed = _sql(
        workspace,
        "UPDATE jobs SET state='running', message='Starting', started=?, worker=?, "
        "attempts = attempts + 1 "
        "WHERE key = (SELECT key FROM jobs WHERE lane=? AND state='queued' "
        "ORDER BY submitted, rowid) "
        "RETURNING key, task, arguments",
        *(time.time(), os.getpid(), lane),
    )
    if not claimed:
        return False
    key, task, arguments = claimed[0]
    reported, last_fraction, pace = 0.0, -1.0, _Pace()

    def progress(fraction: float, message: str) -> None:
        nonlocal reported, last_fraction
        # Steps that take no share of the bar are the slow ones, and must be named.
        if fraction == last_fraction or time.monotonic() - reported > _REPORT_SECONDS:
            reported = time.monotonic()
            query = "UPDATE jobs SET fraction=?, message=?, started=? WHERE key=? RETURNING state"
            if _sql(workspace, query, fraction, message, pace.start(fraction), key) != _RUNNING:
                raise CancelledError
        last_fraction = fraction

    state, message, result = "failed", "", None
    try:
        given = json.loads(arguments)
        access.limit_to(given.pop(_FOLDERS, None))
        result = pkgutil.resolve_name(task)(workspace, progress=progress, **given)
        state = "done"
    except CancelledError:
        state = "cancelled"
    except UserError as error:
        message = str(error)
    except OSError as error:
        message = f"A file could not be read or written: {error.strerror}."
    except Exception as error:  # noqa: BLE001
        print(place_of(error), flush=True)
        message = f"ERLens met a fault of its own. Details are in {workspace.jobs / 'worker.log'}."
    query = "UPDATE jobs SET state=?, message=?, result=? WHERE key=? AND state!='queued'"
    _sql(workspace, query, state, message, json.dumps(result), key)
    return True


def _lane_lock(workspace: Workspace, lane: Lane) -> FileLock:
    return FileLock(workspace.jobs / f"{lane}.lock")


def _sql(workspace: Workspace, statement: str, *values: object) -> list[Any]:
    return _execute(workspace, [(statement, values)])


def _execute(workspace: Workspace, statements: Sequence[tuple[str, Sequence[object]]]) -> list[Any]:
    """All or none of them. A damaged queue gives way to an empty one."""

    def rows(path: Path) -> list[Any]:
        try:
            with closing(sqlite3.connect(path, timeout=30)) as queue, queue:
                queue.execute(_SCHEMA)
                return [row for statement in statements for row in queue.execute(*statement)]
        except sqlite3.DatabaseError as error:
            # The low byte is the primary code.
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED:
                raise DamagedError(f"{path} is damaged. Delete it.") from error
            raise UserError(
                f"The queue of work cannot be written: {error}. Check that the disk has room."
            ) from error

    workspace.jobs.mkdir(exist_ok=True)
    return workspace.intact(workspace.jobs / "queue.sqlite", rows) or []
