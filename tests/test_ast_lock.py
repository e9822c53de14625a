import gc
import io
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np


def test_an_array_loads_while_another_thread_loads_one():
    np.save(stored := io.BytesIO(), np.ones((2, 3)))
    others, usual, own = [], gc.get_threshold(), threading.get_ident()

    def load():
        return np.load(io.BytesIO(stored.getvalue())).sum()

    def interrupt(*_):
        """Garbage collection is what lets another thread in during a parse."""
        if threading.get_ident() == own:
            others.append(pool.submit(load))
            wait(others[-1:], timeout=0.02)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(load).result()
        gc.callbacks.append(interrupt)
        gc.set_threshold(1, 10**6, 10**6)
        try:
            total = load()
        finally:
            gc.set_threshold(*usual)
            gc.callbacks.remove(interrupt)
    assert {total, *(other.result() for other in others)} == {6}
