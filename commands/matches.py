"""Showing which slide goes to which patient, before anything is done with it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from erlens.commands.output import AsJson, emit

if TYPE_CHECKING:
    from erlens.core.cohorts.slide_matching import Match

CheckOnly = Annotated[
    bool, typer.Option("--check", help="Change nothing; list each file with its patient.")
]


def emit_matches(as_json: bool, matches: Sequence["Match"], plan: Sequence[str] = ()) -> None:
    """The plan, or else a summary, comes last: there a long list does not scroll it away."""
    from erlens.core.cohorts.slide_matching import match_lines, match_rows, match_summary

    summary = list(plan) or match_summary(matches) or ["No slide has a score yet."]
    listed = [*match_lines(matches), ""] if matches else []
    emit(as_json, {"check": summary, "matches": match_rows(matches)}, listed + summary)


def cohort_slides(name: str, as_json: AsJson = False) -> None:
    """List the analysed slides, each with the patient of a cohort who gets its scores."""
    from erlens.core.cohorts.library import cohort_matches, open_cohort
    from erlens.core.workspace import Workspace

    workspace = Workspace()
    emit_matches(as_json, cohort_matches(workspace, open_cohort(workspace, name)))
