"""A file on a server, read by HTTP range: neighbouring parts in one request, several at once."""

import io
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from cachetools import LRUCache

from erlens.core.cohorts.cohort import RemoteFile
from erlens.core.slides.pyramid import Span
from erlens.core.sources import web
from erlens.models.errors import UserError

# A parser's small reads are rounded up to this. More would fetch much that is never used.
_BLOCK = 2**15
_WIDEST_GAP, _LONGEST_REQUEST = 2**13, 2**20
_CACHED_BYTES = 2**26
# Shared by all files, so that it caps the connections.
_connections = ThreadPoolExecutor(web.CONNECTIONS, "ranges")


class RangesIgnoredError(Exception):
    pass


class RangeFile(io.RawIOBase):
    def __init__(self, file: RemoteFile, budget: float) -> None:
        """No more than `budget` bytes are fetched."""
        self._file, self._position, self._budget, self._spent = file, 0, budget, 0
        self._held: LRUCache[Span, bytes] = LRUCache(_CACHED_BYTES, len)
        self._lock = threading.Lock()
        # A parser may take a read that failed for the end of the file, and go on.
        self.failure: UserError | None = None

    def fetch(self, spans: Iterable[Span]) -> dict[Span, bytes]:
        """Thread-safe. What is not held already is fetched, and then held."""
        wanted = {span for span in spans if span[1]}
        with self._lock:
            found = {span: self._held[span] for span in wanted if span in self._held}
            groups = _neighbours(wanted - found.keys())
            self._spent += sum(count for _, count in wanted - found.keys())
        if self._spent > self._budget:
            raise UserError(
                f"{self._file.name} would need over {self._budget / 1e6:,.0f} MB to be read. It "
                "may lack its coarse levels. Download it to a folder instead."
            )
        for fetched in _connections.map(self._fetch_group, groups):
            found |= fetched
            with self._lock:
                self._held.update({s: b for s, b in fetched.items() if len(b) <= _CACHED_BYTES})
        return found

    def read_at(self, offset: int, count: int) -> bytes:
        return self.fetch([(offset, count)]).get((offset, count), b"")

    def readinto(self, buffer: "bytearray | memoryview") -> int:  # type: ignore[override]
        start, size = self._position, self._file.size
        end = min(start + len(buffer), size)
        blocks = [(at, min(_BLOCK, size - at)) for at in range(start - start % _BLOCK, end, _BLOCK)]
        try:
            content = b"".join(map(self.fetch(blocks).__getitem__, blocks))
        except UserError as error:
            self.failure = error
            raise
        content = content[start % _BLOCK :][: len(buffer)]
        memoryview(buffer).cast("B")[: len(content)] = content
        self._position += len(content)
        return len(content)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def close(self) -> None:
        with self._lock:
            self._held.clear()
        super().close()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def _fetch_group(self, spans: list[Span]) -> dict[Span, bytes]:
        first, end = spans[0][0], max(map(sum, spans))
        content = web.retrying(self._file.url, lambda: self._request(first, end - 1))
        return {(at, count): content[at - first : at - first + count] for at, count in spans}

    def _request(self, first: int, last: int) -> bytes:
        with web.get_range(self._file.url, first, last) as response:
            size = web.stated_size(response)
            if not web.is_range_from(response, first):
                raise RangesIgnoredError
            if size not in (0, self._file.size):
                raise UserError(
                    f"The server has {size:,} bytes of {self._file.name}, and lists it with "
                    f"{self._file.size:,}. It is cut short, or has been replaced."
                )
            content = b"".join(response.iter_content(_LONGEST_REQUEST))
            if len(content) != last - first + 1:
                raise web.CutShortError
            return content


def _neighbours(spans: Iterable[Span]) -> list[list[Span]]:
    groups: list[list[Span]] = []
    for offset, count in sorted(spans):
        near = groups and offset - sum(groups[-1][-1]) <= _WIDEST_GAP
        if not near or offset + count - groups[-1][0][0] > _LONGEST_REQUEST:
            groups.append([])
        groups[-1].append((offset, count))
    return groups
