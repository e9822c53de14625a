"""Keeps threads out of `ast.parse` together, where Python cannot have them there.

Before 3.11.8, a parse that another thread's interrupts raises SystemError (CPython's gh-106905).
NumPy parses the header of every array that it loads, and the server and training load in threads.
"""

import ast
import sys
import threading
from functools import wraps
from typing import Any


def lock_ast_parse() -> None:
    if sys.version_info[:3] >= (3, 11, 8):
        return
    parse, lock = ast.parse, threading.RLock()

    @wraps(parse)
    def locked(*arguments: Any, **options: Any) -> Any:
        with lock:
            return parse(*arguments, **options)

    ast.parse = locked
