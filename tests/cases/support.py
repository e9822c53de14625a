import uuid

from PIL import Image

from erlens.core.cases.case import case_of
from erlens.core.cases.grouping import assign
from erlens.core.store.analyses import stored_or_analysed
from erlens.core.store.annotations import Annotation
from erlens.core.store.models import active_models
from erlens.core.store.slides import add_slide, load_record


def analysed(workspace, path):
    record = add_slide(workspace, path)
    stored_or_analysed(workspace, record, active_models(workspace, record.synthetic))
    return load_record(workspace, record.id)


def analysed_case(workspace, patient, *paths):
    records = [analysed(workspace, path) for path in paths]
    assign(workspace, {record.id: patient for record in records})
    return case(workspace, records[0])


def case(workspace, record):
    return case_of(workspace, load_record(workspace, record.id))


def annotation(kind, name="", points=((1000, 1000), (2500, 2000))):
    return Annotation(id=uuid.uuid4().hex, kind=kind, points=points, name=name)


def pictures(folder, *names):
    """Small slides that differ in content."""
    folder.mkdir(exist_ok=True)
    for shade, name in enumerate(names, len(list(folder.iterdir()))):
        Image.new("RGB", (32, 32), (shade % 256, 200 - shade // 256, 200)).save(
            folder / name, "PNG"
        )
    return [folder / name for name in names]
