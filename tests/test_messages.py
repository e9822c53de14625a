import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
ERRORS = ("UserError", "EnrichmentError")


def test_no_message_that_a_page_can_show_names_an_option():
    """An option goes in UserError's second argument, which only commands and the API show."""
    found = []
    for path in (p for top in ("core", "models", "pages") for p in (ROOT / top).rglob("*.py")):
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
        errors = [n for n in nodes if isinstance(n, ast.Call) and ast.unparse(n.func) in ERRORS]
        options = {part for error in errors for arg in error.args[1:] for part in ast.walk(arg)}
        texts = [str(n.value) for n in nodes if isinstance(n, ast.Constant) and n not in options]
        found += [f"{path.name}: {text}" for text in texts if re.search(r"(^|[ (])--[a-z]", text)]
    assert found == []
