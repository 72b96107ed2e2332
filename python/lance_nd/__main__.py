"""`python -m lance_nd` runs the native `lance-nd` command."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    """Replaces this process with the command."""
    # Not resolved: in a build tree this file is a link into the sources.
    package = Path(__file__).absolute().parent
    folders = [package / "bin", package.parent.parent / "bin"]
    for folder in folders:
        command = folder / "lance-nd"
        if command.is_file():
            # Python ignores these, and the command would inherit that.
            for number in (signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(number, signal.SIG_DFL)
            os.environ.setdefault("LANCE_ND_PYTHON", sys.executable)
            os.execv(command, ["lance-nd", *sys.argv[1:]])
    sys.exit(f"lance-nd: the native command is in neither {folders[0]} nor {folders[1]}")


if __name__ == "__main__":
    main()
