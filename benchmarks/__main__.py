"""Every benchmark in turn, each in a process of its own."""

import pkgutil
import subprocess
import sys
from pathlib import Path

failed = []
for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
    if module.name not in ("__main__", "plain_network", "yardstick"):
        print(f"\n## python -m benchmarks.{module.name}\n", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{module.name}"]).returncode:
            failed.append(module.name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
