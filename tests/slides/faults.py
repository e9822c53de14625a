"""Faults that pass: of a drive, of a handle and of a file."""

import os
from contextlib import contextmanager

import psutil


def kill_handles(path, substitute=os.devnull):
    """As after a drive has been away. On the null device reads end early; on a folder they fail."""
    handles = [file.fd for file in psutil.Process().open_files() if file.path == str(path)]
    assert handles
    dead = os.open(substitute, os.O_RDONLY)
    for handle in handles:
        os.dup2(dead, handle, inheritable=False)
    os.close(dead)


@contextmanager
def away(path):
    moved = path.rename(path.with_name("away"))
    try:
        yield
    finally:
        moved.rename(path)


@contextmanager
def rewritten(path, change):
    """Afterwards its content and its time of modification are as before."""
    content, before = path.read_bytes(), path.stat()
    path.write_bytes(change(content))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    try:
        yield
    finally:
        path.write_bytes(content)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def cut_short(content):
    return content[: len(content) // 20]


def blanked(content):
    start = len(content) // 20
    return content[:start] + bytes(len(content) - start)
