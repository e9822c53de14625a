"""python -m benchmarks [NAME...]. `build` takes half an hour, and runs only when named."""

import os
import sys
import tempfile
from importlib import import_module

NAMES = (
    "tumour_map",
    "peer",
    "encoders",
    "analysis",
    "first_answer",
    "nuclei",
    "viewer",
    "pages",
    "actions",
    "survival",
    "research",
    "scale",
    "signatures",
    "feature_files",
    "training",
)

if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        os.environ["ERLENS_HOME"] = home
        for name in sys.argv[1:] or NAMES:
            print(f"\n{name}")
            for line in import_module(f"benchmarks.{name}").run():
                print(f"  {line}", flush=True)
