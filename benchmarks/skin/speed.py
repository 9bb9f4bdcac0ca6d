"""Time the command on a 4096² albedo and on a photograph, start-up and files included, and give its peak memory.

python -m benchmarks.skin.speed ALBEDO PHOTO
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time

from PIL import Image


def main() -> None:
    albedo, photo = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        Image.open(albedo).resize((4096, 4096)).save(large := f"{folder}/albedo.jpg", quality=95)
        for arguments in (
            ("maps", large, "-o", f"{folder}/maps"),
            ("edit", large, "--tan", "1", "-o", f"{folder}/tanned.png"),
            ("correct", photo, "-o", f"{folder}/face"),
        ):
            start = time.perf_counter()
            child = subprocess.Popen([sys.executable, "-m", "facemap_core", "skin", *arguments], stdout=subprocess.PIPE)
            _, status, usage = os.wait4(child.pid, 0)
            assert status == 0
            print(f"{arguments[0]}: {time.perf_counter() - start:.2f} s, {usage.ru_maxrss / 1e6:.2f} GB")


if __name__ == "__main__":
    main()
