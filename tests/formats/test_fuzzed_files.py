import json
import subprocess
import sys
from pathlib import Path


def test_damaged_files_work_or_are_refused():
    """In a process of its own, which a crash or a hang ends. Run fuzz_files.py itself for more cases and tasks."""
    script = Path(__file__).with_name("fuzz_files.py")
    done = subprocess.run([sys.executable, script, "--cases", "300"], capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr
    outcomes = json.loads(done.stdout)
    for suffix in (".glb", ".ply", ".stl"):
        assert outcomes[f"{suffix} worked"] and outcomes[f"{suffix} refused"]
