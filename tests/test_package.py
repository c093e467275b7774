import subprocess
import sys


def test_importing_it_needs_nothing_heavy():
    code = "import sys, secondtry.notebook; from secondtry import *; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "transformers", "datasets", "vllm", "ray", "sympy", "z3"} & set(loaded.split())
