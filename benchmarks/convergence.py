"""Whether any fit claims to have converged above an independent optimizer's objective."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from hard_problems import DESIGNS, Problem

SEEDS = range(420)
TOL = 1e-6


def verdict(outcome):
    if outcome.gap > TOL:
        return "Silently short" if outcome.converged else "Short, with a warning"
    if outcome.converged:
        return "Converged"
    return "Separable" if outcome.separated else "At the optimum, with a warning"


def main():
    outcomes = [Problem(seed).outcome() for seed in SEEDS]
    verdicts = [
        "Converged",
        "Separable",
        "At the optimum, with a warning",
        "Short, with a warning",
        "Silently short",
    ]
    print(f"\n### Convergence\n\n| Design | {' | '.join(verdicts)} | Slowest fit |")
    print("|---" * (len(verdicts) + 2) + "|")
    for design in DESIGNS:
        own = [outcome for outcome in outcomes if outcome.design == design.__name__]
        counts = [str([*map(verdict, own)].count(kind)) for kind in verdicts]
        slowest = max(outcome.seconds for outcome in own)
        print(f"| {design.__name__.replace('_', ' ')} | {' | '.join(counts)} | {slowest:.1f} s |")
    print()
    for outcome in outcomes:
        if verdict(outcome) not in verdicts[:2]:
            print(f"- {verdict(outcome)} ({outcome.gap:.0e}). Seed {outcome.name}")
    return any(verdict(outcome) == "Silently short" for outcome in outcomes)


if __name__ == "__main__":
    sys.exit(main())
