"""A TIFF reader that fails, crashes or hangs, in any process with `folder` on its path."""

import psutil
import tifffile

_STARTUP = """
import ctypes, errno, pathlib, threading
from erlens.core.slides.tiff import TiffPyramid

def misbehave(pyramid, moment):
    if pyramid.description == f"segfault on {moment}":
        ctypes.string_at(0)
    if pyramid.description in (f"hang on {moment}", f"freeze on {moment}"):
        pathlib.Path(__file__).with_name("hanging").touch()
        if "freeze" in pyramid.description:
            ctypes.PyDLL(None).pause()
        threading.Event().wait()

def opened(pyramid, *arguments, start=TiffPyramid.__init__):
    start(pyramid, *arguments)
    misbehave(pyramid, "opening")

def read(pyramid, level, x, y, *size, read=TiffPyramid.read, first={}):
    if pyramid.description == "stale handle" and pyramid is first.setdefault("pyramid", pyramid):
        raise OSError(errno.ESTALE, "Stale file handle")
    if (x, y) == (0, 0):
        misbehave(pyramid, "the first tile")
    return read(pyramid, level, x, y, *size)

TiffPyramid.__init__, TiffPyramid.read = opened, read
"""


def install(folder):
    folder.mkdir()
    (folder / "sitecustomize.py").write_text(_STARTUP)
    return folder


def write(path, pixels, behaviour=None):
    tifffile.imwrite(path, pixels, tile=(256, 256), description=behaviour, metadata=None)
    return path


def decoders():
    """Those started by this process, or by a server of its own."""
    found = []
    for child in psutil.Process().children(recursive=True):
        try:
            found += [child] * ("erlens.core.slides.decoder_process" in child.cmdline())
        except psutil.Error:
            continue
    return found
