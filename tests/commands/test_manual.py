import re
from pathlib import Path

import pytest

from erlens.commands.root import run

ROOT = Path(__file__).parents[2]
MANUAL = "\n".join(path.read_text() for path in (ROOT / "README.md", *ROOT.glob("docs/*.md")))
# The command's own words, and the rest of its line.
LINES = re.findall(
    r"(?:^|`|' )erlens((?: (?!slide\.)[a-z]+\b){0,2})( [^`#\n]*)?",
    MANUAL.replace("\\\n", ""),
    re.MULTILINE,
)


@pytest.mark.parametrize("command", sorted({command.strip() for command, _ in LINES}))
def test_each_documented_command_has_its_options(command, capsys):
    assert run([*command.split(), "--help"]) == 0
    offered = capsys.readouterr().out
    assert f"{command} [OPTIONS]" in offered.partition("\n")[0]
    documented = " ".join(rest for words, rest in LINES if words.strip() == command)
    assert set(re.findall(r"--[\w-]+", documented)) <= set(re.findall(r"--[\w-]+", offered))
