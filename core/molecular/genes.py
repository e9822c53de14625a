"""One name for each gene, whether a file gives symbols, old aliases, Entrez or Ensembl ids."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import pandas as pd


@cache
def _names() -> tuple[dict[str, str], dict[str, str]]:
    """Identifiers to symbols, and aliases to symbols. An alias of two genes is not listed."""
    genes = pd.read_csv(
        Path(__file__).with_name("genes.tsv.gz"), sep="\t", dtype=str, na_filter=False
    )
    identifiers: dict[str, str] = {}
    aliases: dict[str, str] = {}
    for symbol, entrez, ensembl, others in genes.itertuples(index=False):
        identifiers |= dict.fromkeys([symbol, entrez, *ensembl.split()], symbol)
        aliases |= dict.fromkeys(others.split(), symbol)
    return identifiers, aliases


def known_symbol(label: str) -> str | None:
    """A label may hold several names, as in ESR1|2099."""
    identifiers = _names()[0]
    return next((identifiers[part] for part in _parts(label) if part in identifiers), None)


def share_known(labels: Sequence[str]) -> float:
    known = sum(bool(known_symbol(label)) or label.upper().startswith("ENSG") for label in labels)
    return known / max(len(labels), 1)


def current_symbols(labels: Iterable[str], use_aliases: bool = True) -> list[str]:
    """A name that is not known is kept. An alias counts only if its gene is not there already."""
    found = [(label, known_symbol(label)) for label in labels]
    taken, aliases = {symbol for _, symbol in found}, _names()[1] if use_aliases else {}

    def by_alias(label: str) -> str:
        genes = (aliases.get(part) for part in _parts(label))
        return next((gene for gene in genes if gene and gene not in taken), label.strip().upper())

    return [symbol or by_alias(label) for label, symbol in found]


def _parts(label: str) -> list[str]:
    parts = re.split(r"[|\s()]+", label.upper())
    # Ensembl's version, the .0 of a number from a spreadsheet, and R's X before a number.
    return [re.sub(r"^(ENSG\d+)\.\d+$|^X?(\d+)(?:\.0)?$", r"\1\2", part) for part in parts if part]
