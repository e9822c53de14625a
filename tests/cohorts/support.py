from erlens.core.cohorts.importing import draft_cohort
from erlens.core.cohorts.joining import Choices, questions_of, read_parts
from erlens.core.cohorts.questions import unanswered
from erlens.core.cohorts.tables import read_files


def parts(*contents, answers=None, columns=None):
    files = [
        (f"{i}.csv", c.encode() if isinstance(c, str) else c, "") for i, c in enumerate(contents)
    ]
    return read_parts(read_files(files), Choices({"0.csv": columns or {}}, answers or {}))


def imported(*contents, keep=(), **choices):
    return draft_cohort("test", parts(*contents, **choices), keep=keep).cohort


def asked(*contents, **choices):
    return [question.about for question in unanswered(questions_of(parts(*contents, **choices)))]


def column(name, *values, **choices):
    """Imports one column of a semicolon table; None stands for a missing result."""
    rows = "".join(f"p{i};{value};x\n" for i, value in enumerate(values))
    patients = imported(f"patient;{name};note\n{rows}", **choices).patients
    result = patients.drop(columns=["patient", "note"]).iloc[:, 0]
    return result.astype(object).where(result.notna(), None).tolist()
