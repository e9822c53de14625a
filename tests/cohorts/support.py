from erlens.core.cohorts.joining import Choices, join, questions_of, read_parts
from erlens.core.cohorts.questions import unanswered
from erlens.core.cohorts.tables import read_files


def parts(*contents, answers=None, columns=None):
    files = [
        (f"{i}.csv", c.encode() if isinstance(c, str) else c, "") for i, c in enumerate(contents)
    ]
    return read_parts(read_files(files), Choices({"0.csv": columns or {}}, answers or {}))


def imported(*contents, **choices):
    return join("test", parts(*contents, **choices))


def asked(*contents):
    return [question.about for question in unanswered(questions_of(parts(*contents)))]


def column(name, *values, **choices):
    """Imports one column of a semicolon table; None stands for a missing result."""
    rows = "".join(f"p{i};{value};x\n" for i, value in enumerate(values))
    patients = imported(f"patient;{name};note\n{rows}", **choices).patients
    result = patients.drop(columns=["patient", "note"]).iloc[:, 0]
    return result.astype(object).where(result.notna(), None).tolist()
