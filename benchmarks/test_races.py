"""Times one contender in one race. `run.py` gives each a process of its own."""

import time

import pytest
from threadpoolctl import threadpool_info

import classification_races
import cluster_races
import descent_races
import evaluation_races
import lost_races
import regression_races
from race import GAP, TOLERANCES, parameters

RACES = [
    *descent_races.RACES,
    *regression_races.RACES,
    *classification_races.RACES,
    *evaluation_races.RACES,
    *cluster_races.RACES,
    *lost_races.RACES,
]
ENTRIES = [(race, contender) for race in RACES for contender in race.contenders]
PATIENCE = 10  # seconds for one fit


def timed(run, tolerance):
    started = time.perf_counter()
    return run(tolerance), time.perf_counter() - started


def loosest_tolerance(run, gap_of):
    """To within half a decade. Also returns the seconds that a run takes."""
    for tolerance in TOLERANCES:
        result, seconds = timed(run, tolerance)
        if gap_of(result) <= GAP:
            result, fewer_seconds = timed(run, 3 * tolerance)
            return (3 * tolerance, fewer_seconds) if gap_of(result) <= GAP else (tolerance, seconds)
        if seconds > PATIENCE:
            break
    return pytest.skip("did not reach the optimum")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("entry", range(len(ENTRIES)))
def test_race(benchmark, entry):
    race, contender = ENTRIES[entry]
    X, y = race.data()
    settings = race.settings(X, y) if callable(race.settings) else race.settings
    run = race.contenders[contender](X, y, settings)

    def gap_of(result):
        return race.objective(X, y, settings, *result) / optimum - 1

    if settings or race.exact:
        problem = {k: v for k, v in settings.items() if race.exact or k in ("l2", "loss")}
        best = race.estimator(**problem, scale=None, tol=1e-10).fit(X, y)
        optimum = race.objective(X, y, settings, *parameters(best))
    time.sleep(0.2)  # until the threads of the set-up stop spinning
    is_peer = race.exact and not contender.startswith("gdcore")
    tolerance, seconds = loosest_tolerance(run, gap_of) if is_peer else (None, timed(run, None)[1])
    rounds = int(min(max(1.2 / seconds, 1), 3000))
    result = benchmark.pedantic(run, (tolerance,), rounds=rounds)

    benchmark.extra_info["blas"] = sorted(
        {pool.get("architecture", "") for pool in threadpool_info()} - {""}
    )
    if race.agreement:
        own = race.contenders["gdcore"](X, y, settings)(None)
        assert result == pytest.approx(own, rel=race.agreement)
    elif result is not None:
        benchmark.extra_info["gap"] = gap_of(result)
    if race.exact and contender == "gdcore":
        assert gap_of(result) <= GAP
