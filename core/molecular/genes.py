"""One name for each gene, whether a file gives symbols, old aliases, Entrez or Ensembl ids."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr

_SEPARATORS = re.compile(r"[|\s()]+")
# Ensembl's version, the .0 of a number from a spreadsheet, and R's X before a number.
_DECORATED = re.compile(r"(ENSG\d+)\.\d+|X?(\d+)(?:\.0)?")
# A spreadsheet may group an id's thousands too.
_WHOLE = re.compile(r"(\d{1,11}|[1-9]\d{0,2}(?:[,.\s]\d{3}){1,2})(?:\.0)?")
_NEIGHBOURS = 100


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


@cache
def _entrez_ids() -> np.ndarray:
    return np.sort([int(name) for name in _names()[0] if name.isdecimal()])


def entrez_by_chance(texts: Iterable[str]) -> float:
    """How likely it is that arbitrary numbers of these sizes would hit so many Entrez ids.

    Two in three numbers below 10,000 are some gene's id, so hits alone prove nothing.
    """
    numbers = np.array([int(digits) for text in set(texts) if (digits := _digits(text))])
    if not numbers.size:
        return 1.0

    def ids_within(reach: int) -> np.ndarray:
        ids = _entrez_ids()
        return ids.searchsorted(numbers + reach, "right") - ids.searchsorted(numbers - reach)

    nearby = ids_within(_NEIGHBOURS) / (np.minimum(numbers, _NEIGHBOURS) + _NEIGHBOURS + 1)
    return float(ndtr((nearby.sum() - ids_within(0).sum()) / np.sqrt(1 + nearby @ (1 - nearby))))


def known_symbols(labels: Iterable[str]) -> list[str | None]:
    """A label may hold several names, as in ESR1|2099. Its numbers are judged with the others'."""
    labels, identifiers = list(labels), _names()[0]
    parts = {label: _parts(label) for label in set(labels)}
    numbers = {part for own in parts.values() for part in own if part.isdecimal()}
    share = len(numbers & identifiers.keys()) / max(len(numbers), 1)
    # A short list cannot beat chance, but nearly all of it is known.
    listed = share >= 0.85 and 2 * len(numbers) > len(parts)
    entrez = listed or share >= 0.2 and entrez_by_chance(numbers) < 1e-5
    passed_over = set() if entrez else numbers
    symbols = {
        label: next(
            (identifiers[p] for p in own if p in identifiers and p not in passed_over), None
        )
        for label, own in parts.items()
    }
    return [symbols[label] for label in labels]


def count_genes(labels: Iterable[str]) -> int:
    return len(set(known_symbols(labels)) - {None})


def is_symbol(name: str) -> bool:
    return _names()[0].get(name) == name


def current_symbols(labels: Iterable[str], use_aliases: bool = True) -> list[str]:
    """A name that is not known is kept. An alias counts only if its gene is not there already."""
    labels = list(labels)
    found = known_symbols(labels)
    taken, aliases = set(found), _names()[1] if use_aliases else {}

    def by_alias(label: str) -> str:
        genes = (aliases.get(part) for part in _parts(label))
        return next((gene for gene in genes if gene and gene not in taken), label.strip().upper())

    return [symbol or by_alias(label) for label, symbol in zip(labels, found, strict=True)]


def _digits(text: str) -> str:
    """Empty unless it is a whole number."""
    if text.isdecimal() and len(text) < 12:
        return text
    whole = _WHOLE.fullmatch(text.strip())
    return re.sub(r"\D", "", whole[1]) if whole else ""


def _parts(label: str) -> list[str]:
    if digits := _digits(label):
        return [digits]
    if (name := label.upper()) in _names()[0]:
        return [name]
    parts = _SEPARATORS.split(name)
    # An underscore may join two names, but a few symbols have one of their own.
    parts += [piece for part in parts if "_" in part for piece in part.split("_")]
    return [
        match[1] or match[2] if (match := _DECORATED.fullmatch(part)) else part
        for part in parts
        if part
    ]
