"""An error's own text may quote a patient's data, so logs get only its kind and its place."""

import logging
import re
import traceback
from typing import Any

# A GPU's libraries never see a patient's text, and only their words tell their faults apart.
_FROM_A_GPU = re.compile(r"(CUDA|cuDNN|MPS|HIP) (error|backend|out of memory|driver).*")


def place_of(error: BaseException) -> str:
    places = "".join(traceback.format_tb(error.__traceback__))
    cause = isinstance(error, RuntimeError) and _FROM_A_GPU.match(str(error))
    return f"Traceback:\n{places}{type(error).__name__}" + (f": {cause[0]}" if cause else "")


def keep_errors_text_out() -> None:
    """For every logger of this process: Streamlit and its server log what a page raises."""
    make_record = logging.getLogRecordFactory()

    def discreet(*arguments: Any, **named: Any) -> logging.LogRecord:
        record = make_record(*arguments, **named)
        if record.exc_info and (error := record.exc_info[1]):
            record.msg, record.args, record.exc_info = place_of(error), None, None
        return record

    logging.setLogRecordFactory(discreet)
