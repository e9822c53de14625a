"""The erlens command."""

import sys
from pathlib import Path


def main() -> None:
    # Installed, the tree sits inside the erlens package; this is what `streamlit run` does too.
    sys.path.insert(0, str(Path(__file__).parent))
    from commands.root import run

    # A name that the terminal cannot show must not stop the command.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    sys.exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()
