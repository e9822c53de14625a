"""erlens doctor"""

import typer

from erlens.commands.output import AsJson, emit


def doctor(as_json: AsJson = False) -> None:
    """Check the device, OpenSlide, disk, models and stored files. Exits with 1 if one fails."""
    from erlens.core.doctor import examine

    findings = examine()
    lines = [f"{'ok' if f.ok else 'PROBLEM':7} {name}: {f.detail}" for name, f in findings.items()]
    emit(as_json, {name: finding._asdict() for name, finding in findings.items()}, lines)
    if not all(finding.ok for finding in findings.values()):
        raise typer.Exit(1)
