"""Runs the work on each slide here, or on a Dask cluster that shares this computer's files.

Workers write to the same workspace, under keys of content. So a slide that is tried again after
its worker died is neither lost nor doubled.
"""

import pickle
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from core.progress import Progress, silent
from models.errors import UserError

Item = TypeVar("Item")
Result = TypeVar("Result")
_CONNECT_SECONDS = 15


def each_slide(
    work: Callable[[Item, Progress], Result],
    items: Sequence[Item],
    watch: Callable[[int], Progress],
    scheduler: str | None = None,
) -> Iterator[Result | UserError]:
    """In the order of `items`. `watch` gives the progress of the item at an index."""
    if scheduler:
        yield from _on_cluster(work, items, watch, scheduler)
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


def _on_cluster(
    work: Callable[..., Any], items: Sequence[Any], watch: Callable[[int], Progress], scheduler: str
) -> Iterator[Any]:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise UserError("--scheduler needs Dask. Install it: pip install distributed") from error

    # Nested, so that Dask sends it whole: a worker cannot import ERLens before it has run.
    def call(root: str, packed_work: bytes, packed_item: bytes) -> bytes:
        import sys

        if root not in sys.path:
            sys.path.insert(0, root)
        outcome, function, progress = pickle.loads(packed_work)
        return pickle.dumps(outcome(function, pickle.loads(packed_item), progress))

    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise UserError(f"No Dask scheduler answers at {scheduler}. Check the address.") from error
    with client:
        # Sent once, as it may hold an encoder's weights. As a task, it survives a worker's death.
        packed = client.submit(bytes, pickle.dumps((_outcome, work, silent)))
        root = str(Path(__file__).resolve().parents[1])
        futures = [client.submit(call, root, packed, pickle.dumps(i), pure=False) for i in items]
        for index, future in enumerate(futures):
            watch(index)(0, "On the cluster")
            try:
                yield pickle.loads(future.result())
            except KilledWorker:
                yield UserError(f"{items[index].name} stopped its workers. Give them more memory.")
