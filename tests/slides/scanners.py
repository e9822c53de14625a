"""Small files in the layouts of scanners of which no real slide is at hand; all at 0.5 mpp."""

import struct

import imagecodecs
import numpy as np
import tifffile

SIDE = 256
LEICA = """<?xml version="1.0"?>
<scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">
<collection sizeX="9000000" sizeY="7000000"><barcode>MQ==</barcode><image>
<creationDate>2020-01-01T00:00:00Z</creationDate><device model="Leica SCN400" version="1"/>
<pixels sizeX="{width}" sizeY="{height}">
<dimension sizeX="{width}" sizeY="{height}" r="0" ifd="0"/></pixels>
<view sizeX="{across}" sizeY="{down}" offsetX="3000000" offsetY="2000000"/>
<scanSettings><objectiveSettings><objective>20</objective></objectiveSettings><illuminationSettings>
<numericalAperture>0.4</numericalAperture><illuminationSource>brightfield</illuminationSource>
</illuminationSettings></scanSettings></image></collection></scn>"""
PHILIPS = """<DataObject ObjectType="DPUfsImport"><Attribute Name="PIM_DP_SCANNED_IMAGES"><Array>
<DataObject><Attribute Name="PIM_DP_IMAGE_TYPE">WSI</Attribute>
<Attribute Name="DICOM_PIXEL_SPACING">"0.0005" "0.0005"</Attribute>
<Attribute Name="PIIM_PIXEL_DATA_REPRESENTATION_SEQUENCE"><Array><DataObject
ObjectType="PixelDataRepresentation">
<Attribute Name="DICOM_PIXEL_SPACING">"0.0005" "0.0005"</Attribute></DataObject></Array></Attribute>
</DataObject></Array></Attribute></DataObject>"""
VENTANA = b'<iScan Magnification="20" ScanRes="0.5"/>'
ZEISS = """<ImageDocument><Metadata><Information><Image><SizeX>{width}</SizeX>
<SizeY>{height}</SizeY><SizeS>2</SizeS><ObjectiveSettings><ObjectiveRef Id="O"/></ObjectiveSettings>
</Image><Instrument><Objectives><Objective Id="O"><NominalMagnification>10</NominalMagnification>
</Objective></Objectives></Instrument></Information><Scaling><Items><Distance Id="X">
<Value>5e-7</Value></Distance></Items></Scaling></Metadata></ImageDocument>"""
SLIDEDAT = """[GENERAL]
SLIDE_VERSION=1.9
SLIDE_ID={name}
IMAGENUMBER_X=40
IMAGENUMBER_Y=30
OBJECTIVE_MAGNIFICATION=20
[HIERARCHICAL]
HIER_COUNT=1
NONHIER_COUNT=0
HIER_0_NAME=Slide zoom level
HIER_0_COUNT=1
HIER_0_VAL_0_SECTION=LEVEL_0
INDEXFILE=Index.dat
[DATAFILE]
FILE_COUNT=1
FILE_0=Data0000.dat
[LEVEL_0]
IMAGE_CONCAT_FACTOR=0
OVERLAP_X=0
OVERLAP_Y=0
MICROMETER_PER_PIXEL_X=0.5
MICROMETER_PER_PIXEL_Y=0.5
IMAGE_FILL_COLOR_BGR=16777215
DIGITIZER_WIDTH=256
DIGITIZER_HEIGHT=256
IMAGE_FORMAT=PNG
"""


def _tiff(path, pixels, description, **tags):
    tifffile.imwrite(
        path, pixels, tile=(SIDE, SIDE), description=description, metadata=None, **tags
    )
    return path


def leica(path, pixels, template=LEICA):
    height, width, _ = pixels.shape
    about = template.format(width=width, height=height, across=500 * width, down=500 * height)
    return _tiff(path, pixels, about, resolution=(20_000, 20_000), resolutionunit="centimeter")


def philips(path, pixels):
    return _tiff(path, pixels, PHILIPS, software="Philips DP v1.0")


def ventana(path, pixels):
    """The label comes first and carries the scale. The frames do not overlap."""
    xmp = (700, "B", len(VENTANA), VENTANA, True)
    _tiff(path, np.zeros_like(pixels), "Label Image", extratags=[xmp])
    return _tiff(path, pixels, "level=0 mag=20 quality=95", append=True)


def _segment(name, content):
    return struct.pack("<16sqq", name, len(content), len(content)) + content


def zeiss(path, pixels, compression=0):
    """Each half is a scene. The stage's positions are negative, and the lens is 10x."""
    height, width, _ = pixels.shape
    body, entries, start = b"", b"", 544
    for scene, half in enumerate(np.hsplit(pixels, 2)):
        extents = {b"X": (scene * width // 2 - 9000, width // 2), b"Y": (70, height)}
        extents |= {b"S": (scene, 1), b"M": (0, 1)}
        entry = struct.pack("<2siqii6xi", b"DV", 3, start + len(body), 0, compression, len(extents))
        entry += b"".join(struct.pack("<4siifi", k, at, n, 0, n) for k, (at, n) in extents.items())
        data = half[..., ::-1].tobytes()
        head = (struct.pack("<iiq", 0, 0, len(data)) + entry).ljust(256, b"\0")
        body, entries = body + _segment(b"ZISRAWSUBBLOCK", head + data), entries + entry
    directory = _segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", 2) + entries)
    xml = ZEISS.format(width=width, height=height).encode()
    about = _segment(b"ZISRAWMETADATA", struct.pack("<i252x", len(xml)) + xml)
    at = start + len(body)
    head = struct.pack("<ii44xqqiq", 1, 0, at, at + len(directory), 0, at + len(directory + about))
    start_of_file = _segment(b"ZISRAWFILE", head.ljust(512, b"\0"))
    attachments = _segment(b"ZISRAWATTDIR", bytes(256))
    path.write_bytes(start_of_file + body + directory + about + attachments)
    return path


def mirax(path, pixels):
    """The scan lies 7 images across and 5 down on a larger canvas. The .mrxs file is empty."""
    folder, data, records = path.with_suffix(""), b"", []
    folder.mkdir(parents=True)
    for row, column in np.ndindex(pixels.shape[0] // SIDE, pixels.shape[1] // SIDE):
        png = imagecodecs.png_encode(pixels[row * SIDE :, column * SIDE :][:SIDE, :SIDE].copy())
        records += [40 * (row + 5) + column + 7, len(data), len(png), 0]
        data += png
    head = f"01.02{path.stem}".encode()
    # Pointers lead from the root to the one level, and on to its one page of records.
    chain = [len(head) + 8, 0, len(head) + 12, 0, len(head) + 20, len(records) // 4, 0, *records]
    (folder / "Index.dat").write_bytes(head + struct.pack(f"<{len(chain)}i", *chain))
    (folder / "Data0000.dat").write_bytes(data)
    (folder / "Slidedat.ini").write_text(SLIDEDAT.format(name=path.stem))
    path.touch()
    return path
