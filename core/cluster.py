"""Runs the work on each slide here, or on a Dask cluster that shares this computer's files.

Workers write to the same workspace, under keys of content. So a slide that is tried again after
its worker died is neither lost nor doubled.
"""

import gc
import pickle
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from functools import partial
from typing import Any, TypeVar

from erlens.core.progress import Progress, silent
from erlens.models.errors import UserError

Item = TypeVar("Item")
Result = TypeVar("Result")
_CONNECT_SECONDS = 15
_REPORT_SECONDS = 0.5


def each_slide(
    work: Callable[[Item, Progress], Result],
    items: Sequence[Item],
    watch: Callable[[int], Progress],
    scheduler: str | None = None,
    at_once: int = 1,
) -> Generator[Result | UserError, None, None]:
    """In the order of `items`. `watch` gives the progress of the item after so many are done.

    Several `at_once` keep the cores busy while some wait for a network.
    """
    if scheduler:
        yield from _on_cluster(work, items, watch, scheduler)
        return
    if at_once > 1:
        yield from _in_threads(work, items, watch, at_once)
        return
    for index, item in enumerate(items):
        progress = watch(index)
        progress(0, "Starting")
        yield _outcome(work, item, progress)


def _outcome(work: Callable[[Item, Progress], Result], item: Item, progress: Progress) -> Any:
    try:
        return work(item, progress)
    except UserError as error:
        return error


def _in_threads(
    work: Callable[..., Any], items: Sequence[Any], watch: Callable[[int], Progress], threads: int
) -> Iterator[Any]:
    """Only the calling thread reports, so that is where a cancel is raised."""
    messages, stopped = ["Starting"] * len(items), False

    def note(index: int, fraction: float, message: str) -> None:
        if stopped:
            raise CancelledError
        messages[index] = message

    pool = ThreadPoolExecutor(threads, "slides")
    try:
        futures = [pool.submit(_outcome, work, i, partial(note, at)) for at, i in enumerate(items)]
        for index, future in enumerate(futures):
            while not wait([future], _REPORT_SECONDS).done:
                watch(index + sum(later.done() for later in futures[index:]))(0, messages[index])
            yield future.result()
            # A closed slide's index, tens of megabytes, sits in cycles that Python seldom collects.
            if index % (2 * threads) == 0:
                gc.collect()
    finally:
        stopped = True
        pool.shutdown(wait=False, cancel_futures=True)


def _on_worker(packed_work: bytes, packed_item: bytes) -> bytes:
    """As bytes, or Dask would take lists and tuples apart in search of its own tasks."""
    return pickle.dumps(_outcome(pickle.loads(packed_work), pickle.loads(packed_item), silent))


def _on_cluster(
    work: Callable[..., Any], items: Sequence[Any], watch: Callable[[int], Progress], scheduler: str
) -> Iterator[Any]:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise UserError("A cluster needs Dask. Install it: pip install distributed") from error

    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise UserError(f"No Dask scheduler answers at {scheduler}. Check the address.") from error
    with client:
        # Sent once, as it may hold an encoder's weights. As a task, it survives a worker's death.
        packed = client.submit(bytes, pickle.dumps(work))
        futures = [client.submit(_on_worker, packed, pickle.dumps(i), pure=False) for i in items]
        for index, future in enumerate(futures):
            watch(index)(0, "On the cluster")
            try:
                yield pickle.loads(future.result())
            except KilledWorker:
                yield UserError(f"{items[index].name} stopped its workers. Give them more memory.")
