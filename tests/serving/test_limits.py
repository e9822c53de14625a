"""Past a limit the refusal is one line, and comes before memory runs out."""

import gzip
import resource
import struct
import subprocess
import sys
import tarfile
import zipfile
import zlib

import numpy as np
import openpyxl
import pytest
import tifffile

from tests.browser.harness import ROOT

CAP = 3 * 2**30
ZEROS = gzip.compress(bytes(2**26), 1)


def huge_file(path):
    with path.open("wb") as file:
        file.truncate(50 * 2**30)


def gzip_bomb(path):
    path.write_bytes(ZEROS * 80)


def archive(size, name):
    member = tarfile.TarInfo(name)
    member.size = size
    return lambda path: path.write_bytes(gzip.compress(member.tobuf()) + ZEROS)


def stray_cell(path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "patient", "x"
    book.save(path)


def zip_bomb(path):
    packing = zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with packing as book, book.open("xl/sharedStrings.xml", "w") as part:
        for _ in range(17):
            part.write(bytes(2**26))


def many_cells(path):
    path.write_text(
        ",".join(f"c{at}" for at in range(2000)) + "\n" + ("1," * 1999 + "1\n") * 12_000
    )


def huge_png(path):
    header = b"IHDR" + struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0)
    chunk = struct.pack(">I", 13) + header + struct.pack(">I", zlib.crc32(header))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunk + b"\0\0\0\0IDAT")


def claiming(side, **layout):
    def write(path):
        tifffile.imwrite(path, np.zeros((32, 32, 3), "u1"), compression=8, metadata=None, **layout)
        with tifffile.TiffFile(path, mode="r+") as tiff:
            for tag in ("ImageWidth", "ImageLength", *["RowsPerStrip"] * (not layout)):
                tiff.pages[0].tags[tag].overwrite(side, dtype=4)

    return write


TABLE, SLIDE = ("cohort", "import", "c"), ("analyse", "--out", "out", "--mpp")


@pytest.mark.skipif(sys.platform != "linux", reason="The cap is Linux's")
@pytest.mark.parametrize(
    ("command", "name", "write", "words"),
    [
        (TABLE, "a.csv", huge_file, "over 1 GB"),
        (TABLE, "a.csv.gz", gzip_bomb, "over 1 GB"),
        (TABLE, "a.tar.gz", archive(2**32, "data_clinical_patient.txt"), "over 1 GB"),
        (TABLE, "a.tar.gz", archive(2**40, "other.txt"), "unpacks to over 20 GB"),
        (TABLE, "a.xlsx", stray_cell, "20 million cells"),
        (TABLE, "a.xlsx", zip_bomb, "over 1 GB"),
        (TABLE, "a.csv", many_cells, "20 million cells"),
        ((*SLIDE, "0.5"), "a.png", huge_png, "170 million pixels"),
        ((*SLIDE, "0.5"), "a.tif", claiming(60_000), "170 million pixels"),
        ((*SLIDE, "0.1"), "a.tif", claiming(10**6, tile=(256, 256)), "250 gigapixels"),
        ((*SLIDE, "25"), "a.tif", claiming(10**5, tile=(256, 256)), "not a scan's scale"),
    ],
)
def test_too_much_is_refused_under_a_memory_cap(tmp_path, command, name, write, words):
    write(tmp_path / name)
    ended = subprocess.run(
        [sys.executable, ROOT / "cli.py", *command, name],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP)),
    )
    (tmp_path / name).unlink()
    assert (ended.returncode, len(ended.stderr.splitlines())) == (2, 1), ended.stderr
    assert words in ended.stderr


def test_the_servers_settings_limit_uploads_and_leave_torch_unwatched():
    options = "[get_option(f'server.{name}') for name in ('maxUploadSize', 'fileWatcherType')]"
    script = f"from streamlit import get_option; print(*{options})"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT).split() == [
        b"300",
        b"none",
    ]
