"""SPSS and Stata files as rows of text."""

import io
from collections.abc import Iterator

from erlens.core.cohorts.limits import require_few
from erlens.core.cohorts.values import Row, cell_text
from erlens.models.errors import UserError

_SPSS = (b"$FL2", b"$FL3")


def is_statistics_file(name: str, content: bytes) -> bool:
    # Stata's formats before version 13 have no signature.
    return content.startswith((*_SPSS, b"<stata_dta>")) or name.lower().endswith(".dta")


def read_statistics_file(name: str, content: bytes) -> tuple[dict[str, str], Iterator[Row]]:
    """Each variable's label, and the cases. A code that has a label is given as that label."""
    import pyreadstat

    read = pyreadstat.read_sav if content.startswith(_SPSS) else pyreadstat.read_dta
    try:
        _, about = read(io.BytesIO(content), metadataonly=True, output_format="dict")
        require_few(name, (about.number_rows or 0) * (about.number_columns or 0))
        columns, about = read(io.BytesIO(content), output_format="dict")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise UserError(f"{name} cannot be read ({error}). Save it again, or as CSV.") from error
    texts = []
    for column, values in columns.items():
        codes = about.variable_value_labels.get(column, {})
        texts.append(["" if v is None or v != v else cell_text(codes.get(v, v)) for v in values])
    labels = {column: about.column_names_to_labels.get(column) or "" for column in columns}
    return labels, enumerate(map(list, zip(*texts, strict=True)), 1)
