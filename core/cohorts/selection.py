"""Choosing patients, dividing them into groups, and counting who is left out on the way."""

import operator
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from erlens.core.cohorts.cohort import Cohort
from erlens.core.cohorts.staging import parse_stage
from erlens.core.cohorts.values import parse_number, plain
from erlens.core.cohorts.vocabulary import (
    ENDPOINTS,
    LUMINAL,
    STAGE_NAMES,
    parse_receptor,
)
from erlens.models.errors import UserError

MAX_GROUPS = 12
# A numeric column with no more values than this holds categories, such as a grade.
_FEW_VALUES = 6
_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_SIGNS = {"=": "", "!=": "not ", ">=": "≥ ", "<=": "≤ ", ">": "> ", "<": "< "}
_COMPARISON = re.compile("!=|>=|<=|=|>|<")


@dataclass(frozen=True)
class Filter:
    column: str
    # "=" and "!=" take any number of values; the other comparisons take one.
    comparison: str
    values: tuple[str | float, ...]

    def in_words(self, cohort: Cohort) -> str:
        """Such as "Age ≥ 50" or "Grade I or II"."""
        # The words travel with a model or a figure, which holds no identifier.
        if self.column == "patient":
            return "chosen identifiers"
        values = " or ".join(level_name(self.column, value) for value in self.values)
        return f"{cohort.title(self.column)} {_SIGNS[self.comparison]}{values}"

    def texts(self) -> list[str]:
        """As `parse_filters` reads them."""
        return [f"{self.column}{self.comparison}{typed(value)}" for value in self.values]


@dataclass(frozen=True)
class Split:
    method: Literal["median", "tertiles", "quantile", "value"] = "median"
    at: float = 0.5

    def text(self) -> str:
        """As `parse_split` reads it."""
        return {"quantile": f"q{typed(self.at)}", "value": typed(self.at)}.get(
            self.method, self.method
        )


@dataclass(frozen=True)
class Sample:
    """The patients of one analysis."""

    cohort: Cohort
    rows: pd.DataFrame
    # Reason, to the patients who are left out for it.
    left_out: dict[str, pd.Series] = field(default_factory=dict)
    filters: tuple[Filter, ...] = ()

    @classmethod
    def of(cls, cohort: Cohort, filters: Iterable[Filter] = ()) -> "Sample":
        return cls(cohort, cohort.patients).filtered(filters)

    def filtered(self, filters: Iterable[Filter]) -> "Sample":
        sample, cohort = self, self.cohort
        for chosen in filters:
            values = sample.rows[chosen.column]
            if chosen.comparison in _COMPARISONS:
                keep = _COMPARISONS[chosen.comparison](values, chosen.values[0])
            else:
                keep = values.notna() & (values.isin(chosen.values) == (chosen.comparison == "="))
            sample = sample.keeping(keep, f"Filtered out by {cohort.title(chosen.column)}")
            sample = replace(sample, filters=(*sample.filters, chosen))
        return sample

    def filters_in_words(self, but: str = "") -> str:
        """Such as "Age ≥ 50 and Grade I or II", without the filters on the column `but`."""
        chosen = dict.fromkeys(one for one in self.filters if one.column != but)
        return " and ".join(one.in_words(self.cohort) for one in chosen)

    def keeping(self, keep: pd.Series, reason: str) -> "Sample":
        if keep.all():
            return self
        dropped = pd.concat([self.left_out.get(reason), self.rows.loc[~keep, "patient"]])
        if not keep.any():
            raise UserError(
                f"No patient is left ({reason[0].lower()}{reason[1:]}). Widen the choice."
            )
        return replace(self, rows=self.rows[keep], left_out=self.left_out | {reason: dropped})

    def having(self, *columns: str) -> "Sample":
        sample = self
        for column in columns:
            reason = f"No usable value for {self.cohort.title(column)}"
            sample = sample.keeping(sample.rows[column].notna(), reason)
        return sample

    def followed(self, endpoint: str, limit: float | None = None) -> "FollowUp":
        """With `limit`, follow-up stops at that month and later events count as censored."""
        if endpoint not in self.cohort.endpoints:
            has = ", ".join(self.cohort.endpoints) or "none; check its time and status columns"
            raise UserError(
                f"'{self.cohort.about.name}' has no endpoint {endpoint}. It has: {has}."
            )
        if limit is not None and not limit > 0:
            raise UserError("The time limit must be above zero.")
        reason = f"No time or status for {ENDPOINTS[endpoint].lower()}"
        sample = self.keeping(self.rows[f"{endpoint}_months"].notna(), reason)
        months = sample.rows[f"{endpoint}_months"].to_numpy()
        event = (sample.rows[f"{endpoint}_event"].to_numpy() == 1) & (months <= (limit or np.inf))
        return FollowUp(sample, endpoint, np.minimum(months, limit or np.inf), event)

    @property
    def left_out_counts(self) -> dict[str, int]:
        return {reason: len(patients) for reason, patients in self.left_out.items()}

    def left_out_table(self) -> pd.DataFrame:
        rows = [(patient, reason) for reason, who in self.left_out.items() for patient in who]
        return pd.DataFrame(rows, columns=["Patient", "Reason"])


@dataclass(frozen=True)
class FollowUp:
    sample: Sample
    endpoint: str
    months: np.ndarray
    event: np.ndarray


def is_numeric(values: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(values)


def is_continuous(values: pd.Series) -> bool:
    return is_numeric(values) and values.nunique() > _FEW_VALUES


def levels(values: pd.Series) -> list[str | float]:
    """In a fixed order, the reference group first."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return list(values.cat.remove_unused_categories().cat.categories)

    def natural(value: str | float) -> tuple[object, ...]:
        if not isinstance(value, str):
            return (value,)
        padded = re.sub(r"\d+", lambda digits: digits[0].zfill(9), value.casefold())
        return (
            value != LUMINAL,
            padded not in ("low", "no", "negative", "epi"),
            padded == "high",
            padded,
        )

    return sorted(values.dropna().unique(), key=natural)


def level_name(column: object, value: str | float) -> str:
    if isinstance(value, str):
        return value
    named = STAGE_NAMES.get(int(value)) if column == "stage" else None
    return named or f"{value:.10g}"


def typed(value: str | float) -> str:
    """With every digit, so that it reads back as the same number."""
    return value if isinstance(value, str) else np.format_float_positional(float(value), trim="-")


def groups_of(values: pd.Series, split: Split | None = None) -> pd.Categorical:
    """A category is its own group. A number is split, at its median unless `split` says how."""
    if split is None and not is_continuous(values):
        names = {value: level_name(values.name, value) for value in levels(values)}
        if len(names) > MAX_GROUPS:
            raise UserError(
                f"'{values.name}' has {len(names)} different values, and at most {MAX_GROUPS} can "
                "be compared. Filter to fewer, or choose another column."
            )
        return pd.Categorical(values, list(names)).rename_categories(list(names.values()))
    if not is_numeric(values):
        raise UserError(
            f"'{values.name}' is not a number, so it cannot be split. Group by it as it is."
        )
    split = split or Split()
    if split.method == "quantile" and not 0 < split.at < 1:
        raise UserError("A quantile lies between 0 and 1.")
    shares = {"median": [0.5], "tertiles": [1 / 3, 2 / 3], "quantile": [split.at]}.get(split.method)
    cuts = np.unique(values.quantile(shares)) if shares else np.array([split.at])
    labels = [f"Low (≤ {cuts[0]:.4g})", f"High (> {cuts[-1]:.4g})"]
    codes = (values > cuts[-1]).to_numpy(int)
    if len(cuts) == 2:
        # The middle holds both its limits, as in the EMT paper's classes.
        labels[:1] = [f"Low (< {cuts[0]:.4g})", f"Middle ({cuts[0]:.4g} to {cuts[1]:.4g})"]
        codes = codes + (values >= cuts[0]).to_numpy(int)
    return pd.Categorical.from_codes(codes, labels).remove_unused_categories()


def parse_split(text: str) -> Split:
    word = plain(text)
    if word in ("median", "tertiles"):
        return Split("median" if word == "median" else "tertiles")
    at = parse_number(word.removeprefix("q"))
    if np.isnan(at):
        raise UserError(
            f"'{text}' is not a split. Use median, tertiles, a quantile (q0.9) or a value."
        )
    return Split("quantile" if word.startswith("q") else "value", at)


def parse_filters(cohort: Cohort, texts: Sequence[str]) -> list[Filter]:
    """FIELD=VALUE and the like. Several values of one field, however given, mean any of them."""
    merged: dict[tuple[str, str], list[str | float]] = {}
    for text in texts:
        name, comparison, given = filter_parts(cohort, text)
        column = cohort.column(name)
        values = _typed_values(cohort.patients[column], given, comparison in _COMPARISONS)
        merged.setdefault((column, comparison), []).extend(values)
    return [
        Filter(column, comparison, group)
        for (column, comparison), values in merged.items()
        for group in (list(zip(values)) if comparison in _COMPARISONS else [tuple(values)])
    ]


def filter_parts(cohort: Cohort, text: str) -> tuple[str, str, str]:
    """The name, the comparison and the value. A column's own name may hold a sign."""
    readings = [
        (text[: sign.start()].strip(), sign[0], text[sign.end() :])
        for sign in _COMPARISON.finditer(text)
        if sign.start() > 0 and sign.end() < len(text)
    ]
    if not readings:
        raise UserError(f"'{text}' is not a filter. Write FIELD=VALUE, such as stage=II.")
    return next((parts for parts in readings[::-1] if cohort.find(parts[0])), readings[0])


def _typed_values(column: pd.Series, text: str, ordered: bool) -> list[str | float]:
    if is_numeric(column):
        words = [text] if ordered else text.split(",")
        parse = parse_stage if column.name == "stage" else parse_number
        numbers = [parse(word.strip()) for word in words]
        if any(pd.isna(number) for number in numbers):
            raise UserError(f"'{text}' is not a value of {column.name}, which holds numbers.")
        return [float(number or 0) for number in numbers]
    if ordered:
        raise UserError(f"{column.name} is not a number. Compare it with = or !=.")
    if column.eq(text).any():
        return [text]
    known = {plain(str(value)): value for value in levels(column)}
    words = [plain(text)] if plain(text) in known else [plain(word) for word in text.split(",")]
    words = [word if word in known else parse_receptor(word) or word for word in words]
    for word in words:
        if word not in known:
            some = ", ".join(map(str, list(known.values())[:MAX_GROUPS]))
            raise UserError(f"No patient has {column.name} '{word}'. Its values: {some}.")
    return [known[word] for word in words]
