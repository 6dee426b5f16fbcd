"""Time and memory of the studies, and `EsnRegressor` against other libraries, on one core.

python bench/studies.py errors | fitting | folds DATA
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from shared import measure_seconds
from yeanay.corpus.manifest import read_manifest, write_manifest
from yeanay.estimators import EsnRegressor

NEURONS, WASHOUT, STEPS = 200, 100, 4000


def predict_with_yeanay(u, y, u_test, seed, radius, leak, scaling, ridge):
    options = {"spectral_radius": radius, "leak": leak, "input_scaling": scaling, "ridge": ridge}
    return EsnRegressor(NEURONS, washout=WASHOUT, seed=seed, **options).fit(u, y).predict(u_test)


def predict_with_reservoirpy(u, y, u_test, seed, radius, leak, scaling, ridge):
    """Uses dense input weights and random biases, to match `EsnRegressor`."""
    from reservoirpy.nodes import Reservoir, Ridge

    bias = np.random.default_rng(seed).uniform(-0.5, 0.5, NEURONS)
    options = {"sr": radius, "lr": leak, "input_scaling": scaling, "input_connectivity": 1.0}
    states = Reservoir(NEURONS, seed=seed, bias=bias, **options).run(np.vstack([u, u_test]))
    return Ridge(ridge).fit(states[WASHOUT : len(u)], y[WASHOUT:]).run(states[len(u) :])


def compare_errors():
    """Tunes each library over the same grid on validation steps, and scores it on later steps."""
    from reservoirpy import datasets

    count = STEPS + 2000
    u, y = datasets.narma(count, order=10, a1=0.3, a2=0.05, b=1.5, c=0.1, seed=0)
    series = datasets.mackey_glass(count + 10, seed=0) - 0.9
    tasks = {
        "NARMA-10": (u[-count:], y[-count:]),
        "Mackey-Glass, 10 steps ahead": (series[:-10], series[10:]),
    }
    grid = list(itertools.product([0.9, 1.1], [0.5, 1.0], [0.1, 0.3, 1.0, 2.0], [1e-10, 1e-8]))
    for (task, (u, y)), forecast in itertools.product(
        tasks.items(), [predict_with_yeanay, predict_with_reservoirpy]
    ):

        def compute_nrmse(seed, setting, steps_slice, u=u, y=y, forecast=forecast):
            residuals = forecast(u[:STEPS], y[:STEPS], u[STEPS:], seed, *setting) - y[STEPS:]
            return np.sqrt(np.mean(residuals[steps_slice] ** 2)) / y[STEPS:][steps_slice].std()

        best = min(
            grid,
            key=lambda setting: sum(compute_nrmse(seed, setting, slice(1000)) for seed in range(3)),
        )
        test_errors = [compute_nrmse(seed, best, slice(1000, None)) for seed in range(3, 13)]
        name = "yeanay" if forecast is predict_with_yeanay else "ReservoirPy"
        mean, deviation = np.mean(test_errors), np.std(test_errors, ddof=1)
        print(f"{task}: {name} NRMSE {mean:.5f} ± {deviation:.5f} at {best}")


def compare_fit_times(steps=20_000):
    """Prints microseconds per step, with 51 inputs and 4 outputs.

    Only yeanay's time includes generating the random weights.
    """
    import rclib
    from reservoirpy.nodes import RLS, Reservoir, Ridge

    random = np.random.default_rng(0)
    u, y = random.uniform(-1, 1, (steps, 51)), random.uniform(-1, 1, (steps, 4))
    for neurons in (200, 500, 1000):
        rclib_esn = rclib.ESN()
        rclib_esn.add_reservoir(rclib.reservoirs.RandomSparse(neurons, 0.9, 0.1))
        rclib_esn.set_readout(rclib.readouts.Ridge(1.0, include_bias=False))
        ridge, rls = (Reservoir(neurons, sr=0.9) >> readout for readout in (Ridge(1.0), RLS()))
        rclib_esn.fit(u[:9], y[:9]), ridge.fit(u[:9], y[:9]), rls.partial_fit(u[:9], y[:9])
        regressor = EsnRegressor(neurons, ridge=1.0, input_connectivity=0.1)
        fits = {"yeanay": regressor, "rclib": rclib_esn, "ReservoirPy": ridge}
        cost = {
            k: measure_seconds(lambda m=m: m.fit(u, y), 2) / steps * 1e6 for k, m in fits.items()
        }
        fastest = min(cost["rclib"], cost["ReservoirPy"])
        print(neurons, "ridge:", *(f"{k} {v:.1f} ({fastest / v:.1f}x)" for k, v in cost.items()))
        for name, model in (("yeanay", regressor), ("ReservoirPy", rls)):
            seconds = measure_seconds(lambda model=model: model.partial_fit(u[:100], y[:100]), 1)
            print(f"{neurons} RLS, a call of 100 steps: {name} {seconds / 100 * 1e6:.0f}")


def measure_study(manifest, directory):
    """CPU seconds and peak megabytes of the whole process."""
    options = ["-o", directory / "report", "--cache", directory / "cache", "--jobs", "1", "--force"]
    command = [sys.executable, "-m", "yeanay", "study", "speaker-independent", manifest, *options]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def benchmark_cross_validation(data, stride=10):
    """eGeMAPS is timed on every `stride`th clip, from memory, and extrapolated. Its SVM is not."""
    import opensmile

    from yeanay.audio import read

    manifest = read_manifest(Path(data) / "cremad")
    rows = [row for row in manifest if row.label != "neutral"]
    with tempfile.TemporaryDirectory() as name:
        tenfold = Path(name) / "tenfold.csv"
        write_manifest(tenfold, [{**row.cells, "file": row.audio} for row in rows * 10])
        runs = {"uncached": manifest.path, "cached": manifest.path, "each row ten times": tenfold}
        costs = {title: measure_study(path, Path(name)) for title, path in runs.items()}
    smile = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02)
    clips = [read(row.audio) for row in rows[::stride]]
    egemaps_seconds = stride * measure_seconds(
        lambda: [smile.process_signal(*clip) for clip in clips], 1
    )
    print(f"{len(rows)} clips; eGeMAPS extraction alone: {egemaps_seconds:.0f} s")
    for title, (seconds, megabytes) in costs.items():
        print(
            f"{title}: {seconds:.1f} s ({seconds / egemaps_seconds:.1%} of it), {megabytes:.0f} MB"
        )


if __name__ == "__main__":
    {"errors": compare_errors, "fitting": compare_fit_times, "folds": benchmark_cross_validation}[
        sys.argv[1]
    ](*sys.argv[2:])
