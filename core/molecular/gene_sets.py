"""The papers' signatures, the hallmark sets, and a user's own lists."""

import json
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from erlens.core.cohorts.tables import decoded, read_table
from erlens.core.cohorts.values import parse_number, plain
from erlens.core.molecular.genes import count_genes, current_symbols
from erlens.models.errors import UserError

_UP = ("up", "+", "m", "mes", "mesenchymal", "high", "positive", "induced")
_DOWN = ("down", "dn", "-", "e", "epi", "epithelial", "low", "negative", "repressed")


@dataclass(frozen=True)
class Signature:
    """With `down` genes it is scored as mean(up) - mean(down); without, by GSVA."""

    name: str
    up: list[str]
    down: list[str] = field(default_factory=list)

    def current(self, use_aliases: bool = True) -> "Signature":
        """The same genes under the names that a matrix's rows are given."""
        sides = (current_symbols(side, use_aliases) for side in (self.up, self.down))
        return Signature(self.name, *(list(dict.fromkeys(side)) for side in sides))


@cache
def _published() -> dict[str, dict[str, str]]:
    return json.loads(Path(__file__).with_name("gene_sets.json").read_bytes())


def hallmarks() -> list[Signature]:
    return [Signature(name, genes.split()) for name, genes in _published()["hallmarks"].items()]


def eeres() -> Signature:
    return Signature("eeres", _published()["hallmarks"]["ESTROGEN RESPONSE EARLY"].split())


def emt() -> Signature:
    """Mak et al. 2016; high is mesenchymal."""
    genes = _published()["mak_emt"]
    return Signature("emt", genes["mesenchymal"].split(), genes["epithelial"].split())


def read_signatures(name: str, content: bytes) -> list[Signature]:
    """A GMT file, a table of genes and directions, or a plain list."""
    if name.lower().endswith(".gmt"):
        rows = [line.split("\t") for line in decoded(name, content).splitlines() if line.strip()]
        if not rows or any(len(row) < 3 for row in rows):
            raise UserError(
                f"{name} is not GMT: each line needs a name, a note and genes, with tabs between."
            )
        return [Signature(row[0].strip(), [g for g in row[2:] if g.strip()]) for row in rows]
    cells = read_table(name, content).cells
    # A list may have no header, and then its first gene was read as one.
    headless = any(count_genes([h]) for h in cells if not re.search(r"[ _]", h))
    columns = {heading: [heading] * headless + cells[heading].tolist() for heading in cells}
    sides = [
        [g for h, genes in columns.items() if plain(h) in words for g in genes if g]
        for words in (_UP, _DOWN)
    ]
    if all(sides) and not headless:
        return [Signature(Path(name).stem, *sides)]
    genes = max(
        columns.values(),
        key=lambda values: (count_genes(values), not "".join(values).isdecimal()),
    )
    for values in columns.values():
        signs = [_sign(value) for value in values]
        if values is not genes and {1, -1} <= set(signs):
            if 0 in signs:
                raise UserError(
                    f"{name}: '{values[signs.index(0)]}' is not a direction. Write up or down."
                )
            up, down = (
                [g for g, sign in zip(genes, signs, strict=True) if sign == side]
                for side in (1, -1)
            )
            return [Signature(Path(name).stem, up, down)]
    if any(plain(heading) in ("direction", "sign") for heading in columns):
        raise UserError(
            f"{name} needs both up and down genes. For one direction, give only the list."
        )
    return [Signature(Path(name).stem, [gene for gene in genes if gene])]


def _sign(text: str) -> int:
    number = parse_number(text)
    return (
        1 if plain(text) in _UP or number > 0 else -1 if plain(text) in _DOWN or number < 0 else 0
    )
