"""Ends a process without warning, between two of its changes to the disk."""

import os
import sys
import traceback

from erlens.models.errors import UserError

_CHANGES = {"os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.utime"}
_OUTCOMES = ("done", "refused", "killed")


def killed_at(step, work):
    """Runs `work` in a copy of this process, and returns one of the outcomes."""
    if child := os.fork():
        return _OUTCOMES[os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])]

    def count(event, arguments):
        nonlocal step
        if event in _CHANGES and (step := step - 1) == 0:
            os._exit(2)

    sys.addaudithook(count)
    try:
        work()
        os._exit(0)
    except UserError:
        os._exit(1)
    except BaseException:  # noqa: BLE001
        traceback.print_exc()
        os._exit(99)
