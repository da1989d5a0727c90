"""How many lines of real code are masked, and how fast.

    python benchmarks/masking.py FOLDER... [--show]

--show prints each masked line beside the original, to judge which of them hold no secret.
"""

import argparse
import time
from pathlib import Path

from ensemble.repo.content import as_text, is_binary
from ensemble.repo.secrets.mask import mask

LARGEST_FILE_BYTES = 1_000_000


def measure(folder: Path, show: bool) -> None:
    lines, masked, seconds = 0, 0, 0.0
    for path in sorted(folder.rglob("*")):
        if not path.is_file() or {".git", "__pycache__"} & set(path.parts) or path.stat().st_size > LARGEST_FILE_BYTES:
            continue
        if is_binary(path.name, data := path.read_bytes()):
            continue
        text, start = as_text(data), time.process_time()
        seen = mask(text, path.as_posix())
        seconds += time.process_time() - start
        lines += text.count("\n")
        for real, shown in zip(text.split("\n"), seen.split("\n"), strict=True):
            masked += real != shown
            if show and real != shown:
                column = max(0, shown.find("[masked") - 50)
                print(f"  {path.name}: {real[column : column + 110].strip()}")
    share = max(lines, 1) / 10_000
    print(f"{folder.name}: {masked} of {lines:,} lines. In 10,000: {masked / share:.1f}, {seconds / share:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--show", action="store_true")
    arguments = parser.parse_args()
    for each in arguments.folders:
        measure(each, arguments.show)
