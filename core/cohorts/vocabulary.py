"""What clinical values mean, in their many spellings. None is a spelling that is not known."""

import difflib
import re

import numpy as np
import pandas as pd

from erlens.core.cohorts.values import plain

ENDPOINTS = {
    "os": "Overall survival",
    "pfs": "Progression-free survival",
    "dss": "Disease-specific survival",
    "dfs": "Disease-free survival",
    "rfs": "Relapse-free survival",
}
DEATH_ENDPOINTS = ("os", "dss")
STAGE_NAMES = {1: "I", 2: "II", 3: "III", 4: "IV"}
PATHOLOGICAL = "p"
STAGE_PREFIXES = {
    PATHOLOGICAL: "pathological",
    "c": "clinical",
    "yp": "post-treatment",
    "yc": "post-treatment clinical",
}
POSITIVE, NEGATIVE, EQUIVOCAL = "positive", "negative", "equivocal"
# The least ER or PR that is positive. 1% is ASCO/CAP's threshold.
LEAST_POSITIVE_PERCENT, LEAST_POSITIVE_FMOL = 1, 10
LUMINAL, TNBC = "ER+/HER2-", "TNBC"

_RECEPTOR_WORDS = {
    POSITIVE: "positive|pos|+|+ve|p|yes|y|true|amplified|amp|positiv|positif|positivo|low positive",
    NEGATIVE: "negative|neg|-|-ve|n|no|false|not amplified|non-amplified|non amplified"
    "|negativ|negatif|negativo",
    EQUIVOCAL: "equivocal|indeterminate|borderline",
}
_RECEPTORS = {word: call for call, words in _RECEPTOR_WORDS.items() for word in words.split("|")}
_HER2_SCORES = {"0": NEGATIVE, "1": NEGATIVE, "2": EQUIVOCAL, "3": POSITIVE}
_DEATH = "dead|deceased|died|death|expired|dod|died of disease|dead of disease|dead with tumor"
_OTHER_DEATH = "died of other causes|dead of other causes|doc|dead tumor free"
_RELAPSE = "progression|progressed|recurred|recurrence|relapse|relapsed|recurred/progressed"
_NO_EVENT = "0|no|n|false|alive|living|censored|no event|lost to follow-up|lost to follow up|ned"
_NO_RELAPSE = (
    "diseasefree|disease free|disease-free|not recurred|no recurrence|no relapse|no progression"
)


def parse_receptor(text: str) -> str | None:
    name, amount = r"^(er|pr|pgr|her-?2)\b ?", r",? ?[<>]?[\d.,-]+ ?%,? ?"
    degree = r"^(weak|strong|moderate)(ly)? "
    word = re.sub(rf"{name}|{amount}|{degree}|\.$| ?\(.*\)$", "", plain(text))
    # Only typing slips in the two long words, such as METABRIC's "Positve".
    close = difflib.get_close_matches(word, [POSITIVE, NEGATIVE], 1, 0.85)
    return _RECEPTORS.get(word) or (close[0] if close and word[0] == close[0][0] else None)


def parse_her2_score(text: str) -> str | None:
    """A result written after a score of 2+ decides, as in "2+ (FISH amplified)"."""
    match = re.fullmatch(
        r"(?:her-?2 ?)?(?:ihc|score)? ?(?:\+?([0-3])(?:[.,]0)? ?\+?|(\++))(?![\d.%])(.*)",
        plain(text),
    )
    if not match:
        return None
    score = _HER2_SCORES.get(match[1] or str(len(match[2])))
    rest = re.sub(r"\b(?:[fcsd]?ish|by|on|with)(?![a-z])|[(),;:/]", " ", match[3]).strip()
    result = parse_receptor(rest) if rest else score
    return result or (score if score == EQUIVOCAL else None)


def parse_event(text: str, endpoint: str) -> int | None:
    word = re.sub(r"^([01])(?:[.,]0+|\s*[:=].*)$", r"\1", plain(text).rstrip("."))
    happened, did_not = f"1|yes|y|true|event|{_DEATH}", _NO_EVENT
    if endpoint == "os":
        happened += f"|{_OTHER_DEATH}"
        did_not += "|alive with disease|awd"
    elif endpoint == "dss":
        did_not += f"|{_OTHER_DEATH}|alive with disease|awd"
    else:
        happened += f"|{_RELAPSE}"
        did_not += f"|{_NO_RELAPSE}"
    return 1 if word in happened.split("|") else 0 if word in did_not.split("|") else None


def means_no_event(text: str, endpoint: str) -> bool:
    """Of what stands in place of an event's date or time. "Unknown" does not mean that."""
    nothing = (
        r"|[-–—./]+|'--|#?n[./]? ?a\.?|nan|nat|null|<na>|\[?not applicable\]?|none|nil|np|never"
    )
    return bool(re.fullmatch(nothing, plain(text))) or parse_event(text, endpoint) == 0


def names_death(text: str) -> bool:
    return bool(re.search(rf"\b({_DEATH})\b", plain(text)))


def names_response(column: str) -> bool:
    return bool(re.search("respon|resist", column, re.IGNORECASE))


def her2_status(ihc: pd.Series, ish: pd.Series) -> pd.Series:
    return ish.where(ish.isin([POSITIVE, NEGATIVE]), ihc)


def receptor_group(er: pd.Series, pr: pd.Series, her2: pd.Series) -> pd.Series:
    rules = {
        LUMINAL: (er == POSITIVE) & (her2 == NEGATIVE),
        "ER+/HER2+": (er == POSITIVE) & (her2 == POSITIVE),
        "ER-/HER2+": (er == NEGATIVE) & (her2 == POSITIVE),
        TNBC: (er == NEGATIVE) & (her2 == NEGATIVE) & (pr == NEGATIVE),
        "ER-/PR+/HER2-": (er == NEGATIVE) & (her2 == NEGATIVE) & (pr == POSITIVE),
    }
    groups = pd.Series(np.select(list(rules.values()), list(rules), ""), er.index, object)
    return groups.where(groups != "")
