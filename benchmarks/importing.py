"""CPU time and peak memory of importing a source, and of importing it again as a nightly job does.

python benchmarks/importing.py SOURCE
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

from shelfwise.importing import import_catalogue
from shelfwise.settings import Settings


def main(sources: list[str]) -> None:
    catalogue = None
    with tempfile.TemporaryDirectory() as home:
        for run in ("first import", "second import"):
            started = time.process_time()
            catalogue, report = import_catalogue(sources, Settings(home=Path(home)), catalogue)
            seconds = time.process_time() - started
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            gigabytes = peak / 2 ** (30 if sys.platform == "darwin" else 20)
            print(f"{run}: {seconds:.1f} s of CPU, peak {gigabytes:.1f} GB")
    print(*report.lines(), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
