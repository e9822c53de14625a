"""How large a table may be."""

from erlens.models.errors import UserError

# Of a file, packed or unpacked.
MAX_BYTES = 2**30
# Of a clinical table or a workbook, whose every cell is held as text.
MAX_CELLS = 20_000_000


def require_small(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(f"{name} holds over {MAX_BYTES >> 30} GB. Keep only the columns you need.")


def require_few(name: str, cells: int) -> None:
    if cells > MAX_CELLS:
        raise UserError(
            f"{name} spans over {MAX_CELLS // 10**6} million cells. Keep only the rows and columns "
            "you need, and clear any stray cell beyond them."
        )
