"""TIFFs as their many writers lay them out. Each must give the same pixels, scale and levels."""

import re
import struct
import subprocess
import sys

import cv2
import imagecodecs
import numpy as np
import openslide
import pytest
import tifffile
from PIL import Image

import erlens as api
from erlens.core.slides.formats import open_pyramid
from erlens.core.slides.scanner import ScannerPyramid, flatten
from erlens.core.slides.slide import Slide
from erlens.core.sources.remote_slide import remote_slide

TAGGED = {"resolution": (20_000, 20_000), "resolutionunit": "centimeter", "metadata": None}
APERIO = {"description": "Aperio Image Library v12\n|AppMag = 20|MPP = 0.5", "metadata": None}
TILED = {"tile": (64, 64)}


def ome(mpp=0.5, **more):
    return {"metadata": {"PhysicalSizeX": mpp, **more}}


def texture(width=768, height=512, seed=0):
    coarse = np.random.default_rng(seed).integers(60, 250, (height // 32, width // 32, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_LINEAR)


def shrunk(pixels, factor):
    return cv2.resize(pixels, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def write(path, *pages):
    """Each page is its pixels and its tags."""
    with tifffile.TiffWriter(path) as tiff:
        for pixels, tags in pages:
            tiff.write(pixels, **tags)
    return path


def difference(one, other):
    return np.abs(one.astype(int) - other).max()


def factors(path):
    return [level.downsample for level in open_pyramid(path).levels]


def opaque(pixels):
    return np.dstack([pixels, np.full_like(pixels[..., 0], np.iinfo(pixels.dtype).max)])


def planes(pixels):
    return np.moveaxis(pixels, 2, 0)


RGB, GREY = {"photometric": "rgb"}, {"photometric": "minisblack"}
SAMPLES = {
    "alpha": (opaque, RGB),
    "16 bits": (lambda p: p * np.uint16(257), RGB),
    "12 bits in 16": (lambda p: p * np.uint16(16), RGB),
    "12 bits and alpha": (lambda p: opaque(p * np.uint16(16)), RGB),
    "fractions": (lambda p: p / np.float32(255), RGB),
    "separate with alpha": (lambda p: planes(opaque(p)), RGB | {"planarconfig": "separate"}),
    "grey pages": (planes, GREY),
    "16-bit grey pages": (lambda p: planes(p * np.uint16(257)), GREY),
}


@pytest.mark.parametrize("kind", SAMPLES)
@pytest.mark.parametrize("writer", ["ome", "subifds", "pages"])
def test_any_samples_keep_their_colours_scale_and_levels(tmp_path, kind, writer):
    pixels, (stored, tags) = texture(), SAMPLES[kind]
    first = (ome() if writer == "ome" else TAGGED) | ({} if writer == "pages" else {"subifds": 1})
    path = write(
        tmp_path / ("a.ome.tif" if writer == "ome" else "a.tif"),
        (stored(pixels), tags | TILED | first),
        (stored(shrunk(pixels, 8)), tags | TILED | {"subfiletype": 1, "metadata": None}),
    )
    slide = Slide.open(path)
    assert (slide.mpp, factors(path), slide.sections) == (0.5, [1, 8], [])
    assert difference(slide.read(31, 17, 1, 700, 400), pixels[17:417, 31:731]) <= 1
    assert difference(slide.read(0, 0, 8, 96, 64), shrunk(pixels, 8)) <= 1


def test_planes_go_by_their_names(tmp_path):
    tags = GREY | ome(axes="CYX", Channel={"Name": ["Blue", "Green", "Red"]})
    path = write(tmp_path / "a.ome.tif", (planes(texture())[::-1], tags))
    assert difference(Slide.open(path).read(0, 0, 1, 768, 512), texture()) == 0


@pytest.mark.parametrize(("kind", "stored"), [("unassalpha", 100), ("assocalpha", 50)])
def test_what_is_transparent_is_glass(tmp_path, kind, stored):
    pixels = np.uint8([[[0, 0, 0, 0], [*[stored] * 3, 128], [9, 9, 9, 255]]] * 2)
    path = write(tmp_path / "a.tif", (pixels, RGB | {"extrasamples": [kind]}))
    assert Slide.open(path).read(0, 0, 1, 3, 1)[0, :, 0].tolist() == [255, 177, 9]


@pytest.mark.parametrize(
    "tags",
    [
        {"resolution": (50_800, 50_800), "resolutionunit": "inch"},
        {"resolution": (2, 2), "resolutionunit": "micrometer"},
        {"resolution": (2, 2), "imagej": True, "metadata": {"unit": "micron"}},
        {"resolution": (2, 2), "imagej": True, "metadata": {"unit": "\\u00B5m"}},
        {"metadata": {"mpp": 0.5}},
        {"ome": True, **ome(500, PhysicalSizeXUnit="nm")},
        {"ome": True, **ome(5e-7, PhysicalSizeXUnit="m")},
        {"ome": True, **ome(0.5, PhysicalSizeXUnit="\N{GREEK SMALL LETTER MU}m")},
        {"ome": True, **TAGGED, **ome(1, PhysicalSizeXUnit="pixel")},
    ],
)
def test_a_scale_is_read_however_it_is_stated(tmp_path, tags):
    tifffile.imwrite(tmp_path / "a.tif", texture(), **tags)
    assert Slide.open(tmp_path / "a.tif").mpp == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("power", "mpp", "believed"),
    [(40, 0.2277, True), (20, 0.5479, True), (20, 0.2527, False), (40, 0.456, False)],
)
def test_a_scale_that_its_magnification_contradicts_is_not_believed(tmp_path, power, mpp, believed):
    about = {"description": f"Aperio Image Library\n|AppMag = {power}|MPP = {mpp}"}
    path = write(tmp_path / "a.svs", (texture(), TILED | APERIO | about))
    for slide in (Slide.open(path), Slide(ScannerPyramid(path), "a")):
        assert slide.mpp == (mpp if believed else None)


@pytest.mark.parametrize(("mpp", "believed"), [(0.22, True), (0.5, True), (1.0, False)])
def test_a_lens_may_have_a_finer_camera(tmp_path, mpp, believed):
    path = write(tmp_path / "a.ome.tif", (texture(), ome(mpp)))
    lens = '<Instrument><Objective ID="Objective:0" NominalMagnification="20"/></Instrument>'
    tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace("<Image ", lens + "<Image "))
    assert Slide.open(path).mpp == (mpp if believed else None)


def doubtful_aperio(path):
    about = {"description": "Aperio Image Library\n|AppMag = 40|MPP = 0.5"}
    return write(path, (texture(), TILED | APERIO | about))


def test_the_command_asks_which_scale_is_right(erlens, tmp_path):
    path, out = doubtful_aperio(tmp_path / "a.svs"), ("--out", tmp_path / "out")
    for arguments in ([path], [tmp_path, "--mpp", 0.4]):
        line = erlens("analyse", *arguments, *out, fails=True)
        assert re.search(r"states 0.5 microns .* about 0.25.* --mpp", line)
    assert erlens("analyse", path, "--mpp", 0.25, *out)["slides"][0]["mpp"] == 0.25


@pytest.mark.parametrize("mode", ["P", "CMYK", "YCbCr"])
def test_colours_that_need_another_reader_keep_the_scale(tmp_path, mode):
    Image.fromarray(texture()).convert(mode).save(tmp_path / "a.tif", dpi=(50_800, 50_800))
    assert Slide.open(tmp_path / "a.tif").mpp == 0.5


@pytest.mark.parametrize("first", [APERIO, TAGGED, {"resolution": TAGGED["resolution"]}])
@pytest.mark.parametrize("steps", [(2, 4, 8, 16), (4, 8, 32), (16,)])
def test_levels_that_are_flagged_as_reduced_are_found(tmp_path, first, steps):
    pixels, plain = texture(), {"metadata": first.get("metadata", {})}
    path = write(
        tmp_path / "a.tif",
        (pixels, TILED | first),
        (shrunk(pixels, 6.4), plain),
        *((shrunk(pixels, step), TILED | plain | {"subfiletype": 1}) for step in steps),
        (np.zeros((40, 60, 3), np.uint8), plain | {"subfiletype": 1}),
    )
    assert (factors(path), Slide.open(path).sections) == ([1, *steps], [])


@pytest.mark.parametrize("size", [(640, 512), (768, 512), (384, 256)])
def test_every_scene_is_read_and_no_label(tmp_path, size):
    first, second, black = texture(), texture(*size, seed=1), np.zeros((300, 900, 3), np.uint8)
    path = write(
        tmp_path / "a.ome.tif",
        (black, TILED | ome(Name="label image")),
        (first, TILED | ome() | {"subifds": 1}),
        (shrunk(first, 4), TILED | {"subfiletype": 1}),
        (second, TILED | ome()),
        (black[:200], TILED | ome(12)),
        (black[:100], TILED),
    )
    slide, (width, height) = Slide.open(path), size
    assert (slide.width, slide.height, slide.mpp, factors(path)) == (768 + width, 512, 0.5, [1, 4])
    expected = np.full((512, slide.width, 3), 255, np.uint8)
    expected[:, :768], expected[:height, 768:] = first, second
    assert difference(slide.read(0, 0, 1, slide.width, 512), expected) == 0
    assert difference(slide.read(0, 0, 4, slide.width // 4, 128), shrunk(expected, 4)) <= 1


@pytest.mark.parametrize("second_width", [768, 640])
def test_sections_on_plain_pages_keep_their_own_levels(tmp_path, second_width):
    sections, pages = [texture(), texture(second_width, seed=1)], []
    for pixels in sections:
        pages += [(pixels, TAGGED), (shrunk(pixels, 8), {"subfiletype": 1, "metadata": None})]
    slide = Slide.open(write(tmp_path / "a.tif", *pages))
    expected = shrunk(np.hstack(sections), 8)
    assert difference(slide.read(0, 0, 8, slide.width // 8, 64), expected) == 0


def test_a_scene_at_another_magnification_keeps_its_size_in_microns(tmp_path):
    second = texture(512, 512, seed=1)
    path = write(tmp_path / "a.ome.tif", (texture(), ome(0.25)), (shrunk(second, 2), ome(0.5)))
    assert np.abs(Slide.open(path).read(768, 0, 1, 512, 512).astype(int) - second).mean() < 1


def test_focal_planes_and_a_pyramid_of_images_are_one_section(tmp_path):
    stack = write(tmp_path / "z.ome.tif", (np.stack([texture()] * 3), RGB | ome(axes="ZYXS")))
    images = write(tmp_path / "p.ome.tif", (texture(), ome()), (shrunk(texture(), 2), ome(1)))
    assert (Slide.open(stack).width, Slide.open(images).width, factors(images)) == (
        768,
        768,
        [1, 2],
    )


@pytest.mark.parametrize(("name", "mm2"), [("three_planes", 0.39), ("two_scenes", 0.72)])
def test_all_the_tissue_is_measured(data, name, mm2):
    result = api.analyse(data.parent / "inputs" / "slides" / f"{name}.ome.tif")
    assert (result.mpp, result.tissue_mm2) == (0.5, pytest.approx(mm2, abs=0.005))


def empty_tiles(path, page, indices):
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        counts = np.array(tiff.pages[page].databytecounts)
        counts[indices] = 0
        tiff.pages[page].tags["TileByteCounts"].overwrite(tuple(counts.tolist()))


def holed_aperio(path):
    """The second level lacks a tile, and the third was made from the second."""
    pixels = texture()
    coarsest = shrunk(pixels, 4)
    coarsest[32:64, 32:64] = 0
    write(path, *((level, TILED | APERIO) for level in (pixels, shrunk(pixels, 2), coarsest)))
    empty_tiles(path, 1, [7])
    return path


@pytest.mark.parametrize("level", [1, 2])
def test_a_tile_of_no_length_is_rebuilt_as_openslide_does(tmp_path, level):
    path, size = holed_aperio(tmp_path / "a.svs"), (768 >> level, 512 >> level)
    ours = Slide.open(path).read(0, 0, 2**level, *size)
    assert difference(ours, shrunk(texture(), 2**level)) <= 1
    theirs = flatten(openslide.OpenSlide(path).read_region((0, 0), level, size))
    assert np.abs(ours.astype(int) - theirs).mean() < 1


def test_what_was_never_scanned_stays_glass(tmp_path):
    pixels = texture()
    path = write(tmp_path / "a.svs", (pixels, TILED | APERIO), (shrunk(pixels, 2), TILED | APERIO))
    empty_tiles(path, 0, [0, 1, 12, 13])
    empty_tiles(path, 1, [0])
    slide = Slide.open(path)
    assert (slide.read(0, 0, 2, 64, 64).min(), slide.reading) == (255, ())


@pytest.mark.parametrize("kind", ["holed", "scenes"])
def test_a_read_by_range_fetches_all_that_it_needs_at_once(services, tmp_path, kind):
    path = tmp_path / "a.tif"
    if kind == "holed":
        holed_aperio(path)
    else:
        write(path, *((texture(width), TILED | TAGGED) for width in (768, 640)))
    box = (0, 0, 2, Slide.open(path).width // 2, 256)
    with remote_slide(services.add_slide("a.tif", path.read_bytes()), tmp_path / "no") as slide:
        slide.prefetch([box])
        requests = len(services.requests)
        assert difference(slide.read(*box), Slide.open(path).read(*box)) == 0
    assert (len(services.requests), (tmp_path / "no").exists()) == (requests, False)


READ_ONE_TILE = """import resource, sys, pathlib
from erlens.core.slides.slide import Slide
slide = Slide.open(pathlib.Path(sys.argv[1]))
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
white = (slide.render(0, 0, 1, 256, 256) == 255).all()
print(white, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / before < 1.5)"""


@pytest.mark.parametrize(("at", "value"), [(8, 2**20), (12, 2**20), (24, 1)])
def test_a_damaged_jpeg_2000_size_costs_no_memory(tmp_path, at, value):
    """The stream's width, its height, and the width of its own tiles."""
    stream = bytearray(imagecodecs.jpeg2k_encode(texture(256, 256), codecformat="j2k"))
    struct.pack_into(">I", stream, at, value)
    layout = {"shape": (256, 256, 3), "dtype": "u1", "tile": (256, 256), "compression": 33005}
    tifffile.imwrite(tmp_path / "a.svs", iter([bytes(stream)]), **layout, **RGB, **APERIO)
    command = [sys.executable, "-c", READ_ONE_TILE, tmp_path / "a.svs"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "True True\n"
