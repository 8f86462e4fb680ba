"""Runs the races and prints Markdown tables. Arguments keep only races whose title contains one."""

import json
import os
import subprocess
import sys
import tempfile
from itertools import groupby
from pathlib import Path
from statistics import geometric_mean

import gdcore
from test_races import ENTRIES, RACES

# These would hold the peers' BLAS to a slower kernel.
ENVIRONMENT = {
    k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
}
FOLDER = Path(__file__).parent
KERNELS = set()


def measure(race, contender):
    """Return the least seconds and the relative gap, or None if the contender was skipped."""
    test = f"{FOLDER / 'test_races.py'}::test_race[{ENTRIES.index((race, contender))}]"
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        command = [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "--tb=short",
            "-Wdefault",
            test,
            f"--benchmark-json={report}",
        ]
        finished = subprocess.run(
            command, env=ENVIRONMENT, capture_output=True, text=True, check=False
        )
        if finished.returncode:
            print(f"{race.name}, {contender} failed:\n{finished.stdout[-1500:]}", file=sys.stderr)
        if finished.returncode or not (report.exists() and report.read_text()):
            return None
        (result,) = json.loads(report.read_text())["benchmarks"]
    KERNELS.update(result["extra_info"]["blas"])
    return result["stats"]["min"], result["extra_info"].get("gap")


def shown(result):
    if result is None:
        return "no result"
    seconds, gap = result
    time = (
        f"{seconds * 1e6:.3g} µs"
        if seconds < 1e-3
        else f"{seconds * 1e3:,.{int(seconds < 0.1)}f} ms"
    )
    return time if gap is None else f"{time} ({gap:.0e})"


def print_row(race):
    results = {contender: measure(race, contender) for contender in race.contenders}
    own = results.pop("gdcore")
    if own is None:
        sys.exit(f"gdcore did not finish {race.name}")
    peers = {name: result for name, result in results.items() if result and name not in race.beside}
    fastest = min(peers, key=lambda name: peers[name][0], default=None)
    ratio = fastest and results.pop(fastest)[0] / own[0]
    others = [f"{name} {shown(result)}" for name, result in results.items()]
    if results.get("reading X"):
        others.append(f"gdcore takes {own[0] / results['reading X'][0]:.2f}× that")
    cells = [
        race.name,
        shown(own),
        f"{fastest} {shown(peers[fastest])}" if fastest else "none",
        f"**{ratio:.1f}×**" if fastest else "",
        f"{race.target}×" if race.target else "",
        "; ".join(others),
    ]
    print("| " + " | ".join(cells) + " |", flush=True)
    return ratio


def main(words):
    gdcore.show_config()
    chosen = [
        race for race in RACES if not words or any(w in f"{race.table}: {race.name}" for w in words)
    ]
    for table, races in groupby(chosen, lambda race: race.table):
        print(
            f"\n### {table}\n\n| Job | gdcore | Fastest peer | Ratio | Target | Others |\n"
            + "|---" * 6
            + "|"
        )
        ratios = [ratio for ratio in map(print_row, races) if ratio]
        if ratios:
            print(f"\nGeometric mean {geometric_mean(ratios):.1f}×, worst {min(ratios):.1f}×.")
    for word, script in {
        "Memory": "memory.py",
        "Large": "large_data.py",
        "Corners": "corners.py",
        "Streams": "stream_accuracy.py",
        "Convergence": "convergence.py",
    }.items():
        if not words or word in words:
            subprocess.run([sys.executable, FOLDER / script], env=ENVIRONMENT, check=True)
    print(f"\nThe peers' BLAS kernel: {', '.join(sorted(KERNELS))}.")


if __name__ == "__main__":
    main(sys.argv[1:])
