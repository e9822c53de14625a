"""The fields of a cohort, and what a heading hints at. The values have the last word."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from erlens.core.cohorts.values import plain
from erlens.core.cohorts.vocabulary import ENDPOINTS

FIELD_TITLES = {
    "patient": "Patient",
    "age": "Age",
    "stage": "Stage",
    "t_category": "T category",
    "n_category": "N category",
    "m_category": "M category",
    "er": "ER",
    "pr": "PR",
    "her2": "HER2",
    "her2_ish": "HER2 ISH",
    "eeres": "EERES",
    "emt": "EMT score",
    **{
        f"{endpoint}_{part}": f"{title}: {what}"
        for endpoint, title in ENDPOINTS.items()
        for part, what in (("time", "time"), ("event", "status"), ("date", "date of event"))
    },
    "start_date": "Date of diagnosis",
    "last_contact_date": "Date of last contact",
    "last_contact_time": "Time to last contact",
    "birth_date": "Date of birth",
}
# The subject of columns that are called only "time" and "status".
UNNAMED = "unnamed"

_UNIT = "days?|weeks?|months?|years?|mos?|mths?|yrs?|wks?"
_STATUS = "status|event|indicator|cens(?:or(?:ed|ing)?)?|outcome"
_START = "diagnos(?:is|ed)|dx|diag", "surgery|operation|op|resection|randomi[sz]ation|entry|start"
_NUMBERED = "(?:id(?:entifier)?|no|nr|num(?:ber)?|code)"
_FOLLOW_UP = (
    f"{_UNIT}|{_STATUS}|ind|flag|code|bin(?:ary)?|yn|time|date|dt|of|to|in|at|first|1st|any|"
    f"patients?|(?:from|since|after)(?:the)?(?:dateof)?(?:initial)?(?:{'|'.join(_START)})"
)
_ENDPOINT = f"{_FOLLOW_UP}|survival|interval|free"
_RECEPTOR = (
    "status|result|receptors?|pos(?:itive|itivity)?|most|percent(?:age)?|pct|score|allred|hscore|"
    "ihc|immunohistochemistry|measured|by|final|fmol(?:mg)?|breastcarcinoma|labproc(?:edure)?"
)
_PATHOLOGIC = "(?:y?p|path(?:ologic(?:al)?)?)"
_STAGING = "ajcc|uicc|tnm|path(?:ologic(?:al)?)?|clin(?:ical)?|tumou?r|stage|group|at|diagnosis"
_CATEGORY = f"{_STAGING}|nodes|metastasis|category|status|classification"
# Over a heading's letters and digits: a subject's names, best first, and the words that may stand
# around them without changing the subject.
_SUBJECTS: dict[str, tuple[tuple[str, ...], str]] = {
    "patient": (
        (
            "bcrpatientbarcode|(?:cases?)?submitterid",
            f"(?:patient|pat|pt){_NUMBERED}|patient(?:name)?|pid",
            f"(?:case|subject|subj|participant|donor|person|individual){_NUMBERED}?|usubjid",
            f"(?:record|study|trial|hospital|hosp|nhs){_NUMBERED}|mrn",
            "id|barcode",
            "sample(?:id|name)?|geoaccession",
        ),
        "anon(?:ymi[sz]ed)?|unique",
    ),
    "age": (
        ("age|alter|edad", f"age(?:at)?(?:{_START[1]}|index|baseline|presentation)"),
        f"{_UNIT}|{_START[0]}|at|in|initial|pathologic|patients?",
    ),
    **{letter: ((f"{_PATHOLOGIC}{letter}", f"c?{letter}"), _CATEGORY) for letter in "tnm"},
    "stage": (
        (
            f"{_PATHOLOGIC}(?:tumou?r)?(?:stage|tnm?)"
            "|neoplasmdiseasestageamericanjointcommitteeoncancercode",
            "(?:stage|stadium|stade|estadio|tnm?)",
            "c(?:stage|tnm?)",
        ),
        f"{_STAGING}|overall|anatomic(?:al)?",
    ),
    "er": (("er|o?estrogen",), _RECEPTOR),
    "pr": (("pr|pgr|progesterone?",), _RECEPTOR),
    "her2_ish": (
        ("(?:her2(?:neu)?)?(?:[fcsd]?ish|insituhybridoutcometype)",),
        f"{_RECEPTOR}|her2",
    ),
    "her2": (("her2(?:neu)?|c?erbb2",), _RECEPTOR),
    "eeres": (("eeres",), "score"),
    "emt": (("emt",), "score"),
    "birth": (("birth|born|dob",), "date|dt|of"),
    "start": (_START, "date|dt|of|at|initial|first|primary|pathologic"),
    "last_contact": (
        (
            "last(?:followup|contact|seen|visit|review|fu|known|knownalive|alive)|lfu",
            f"(?:visit|contact|review|end)(?:date|{_UNIT})|dateof(?:visit|contact)|censor(?:ing)?date",
        ),
        _FOLLOW_UP,
    ),
    "dss": (
        ("dss|bcss|(?:disease|(?:breast)?cancer)specific(?:death)?|(?:breast)?cancerdeath",),
        _ENDPOINT,
    ),
    "os": (
        ("os|overall(?:survival)?|surv(?:ival)?", "vital|dea(?:th|d)|died|deceased|dod", "alive"),
        _ENDPOINT,
    ),
    "pfs": (("pfs|pfi|progress(?:ion)?free", "progress(?:ion|ed)|ttp"), _ENDPOINT),
    "dfs": (("dfs|dfi|diseasefree",), _ENDPOINT),
    "rfs": (
        ("rfs|rfi|(?:relapse|recurrence)free", "relapsed?|recur(?:rence|red)?|ttr"),
        _ENDPOINT,
    ),
    "follow_up": (("followup|fu|fustat",), _FOLLOW_UP),
    UNNAMED: ((f"time|duration|{_UNIT}|{_STATUS}",), f"{_UNIT}|time|to|in|current|patients?"),
}
_PATTERNS = [
    (subject, rank, re.compile(f"(?:{around})*(?:{name})(?:{around})*"), re.compile(name))
    for subject, (names, around) in _SUBJECTS.items()
    for rank, name in enumerate(names)
]
_WORTH_ASKING = {"age", "stage", "er", "pr", "her2", *ENDPOINTS}
# These make a column something else than the subject that it mentions.
_OTHER_QUANTITY = re.compile(
    r"activity|expr|rna|signature|predict|prob|risk|copy|ratio|scale|method|edition|version|site"
    r"|type|cause|therapy|treat|(recurrence|relapse)score"
)
_LEGEND = re.compile(r"(-?\d+)\s*[=:]\s*([^,;|=(){}\[\]]*[^\d\s,;|/=(){}\[\]])")


class Hint(NamedTuple):
    subject: str
    # Lower is better.
    rank: int
    # False if the heading only mentions the subject, as "ER on the core biopsy" does.
    sure: bool = True


@lru_cache(maxsize=4096)
def hint_in(heading: str) -> Hint | None:
    words = heading_words(heading)
    # A letter may stand for a unit or a kind, as in "OS (m)" and "e.rfs".
    longer = [word for word in words if word not in ("d", "m", "y", "t", "e")]
    for key in ("".join(words), "".join(longer)):
        for subject, rank, whole, _ in _PATTERNS if len(key) < 100 else ():
            if whole.fullmatch(key):
                return Hint(subject, rank)
    phrases = {"".join(words[at : at + size]) for at in range(len(words)) for size in (1, 2, 3)}
    mentioned = {
        subject
        for subject, _, _, name in _PATTERNS
        if subject in _WORTH_ASKING and any(map(name.fullmatch, phrases))
    }
    if len(mentioned) == 1 and not _OTHER_QUANTITY.search("".join(words)):
        return Hint(mentioned.pop(), 0, sure=False)
    # North American registries' site-specific factors, as they are numbered for the breast.
    factor = re.fullmatch(r"(?:cs)?(?:ssf|sitespecificfactor)(1|2|15)", "".join(words))
    return factor and Hint({"1": "er", "2": "pr", "15": "her2"}[factor[1]], 0)


def match_columns(headings: Iterable[str]) -> dict[str, str]:
    """The best heading for each subject, where there are no values to go by."""
    hints = [(hint, h) for h in headings if (hint := hint_in(h)) and hint.sure]
    ranked = sorted(hints, key=lambda pair: (pair[0].rank, len(pair[1])))
    return {hint.subject: heading for hint, heading in reversed(ranked)}


def heading_words(heading: str) -> list[str]:
    """Without what exports add to a name: the record's kind, a legend, the number of a repeat."""
    added = (
        r"^(cases|demographic|diagnoses|follow_ups)\.|\.(demographic|diagnoses|samples)$|[:.]ch\d$"
        r"| \(\d\)$|[(\[{][^)\]}]*[=/][^)\]}]*[)\]}]|\b\d ?=.*"
    )
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(added, "", heading, flags=re.IGNORECASE))
    return re.findall(r"[^\W_]+", plain(spaced))


def legend_in(text: str) -> dict[str, str]:
    """The meaning of each code, from such as "0 = no, 1 = yes"."""
    return dict(_LEGEND.findall(text))


def unit_in_name(column: str) -> str | None:
    spaced = plain(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column))
    words = re.findall(r"[a-z]+", re.sub(r"\by\W?(or )?n\b", "", spaced.replace("_", " ")))
    for unit, short in (
        ("days", "d"),
        ("weeks", "wk wks"),
        ("months", "m mo mos mth mths"),
        ("years", "y yr yrs"),
    ):
        if unit[:-1] in "".join(words) or set(short.split()) & set(words):
            return unit
    return None


def names_survival(heading: str) -> bool:
    """Then its time or date is the censored patients' too, unlike that of "death" or "relapse"."""
    hint = hint_in(heading)
    if hint is None or not hint.sure:
        return bool(re.search(r"surv|free|\b(os|[rpd]fs|dss)\b", " ".join(heading_words(heading))))
    return hint.rank == 0
