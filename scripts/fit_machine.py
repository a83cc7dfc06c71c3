#!/usr/bin/env python3
"""Fit the cycles of a MachineModel to the times that `vkfuse tune --json` or `selftest` found on one device.

Give it the reports of several models. It prints the `cycles` for lib/base/machine.cpp, and how well they
rank each kernel's variants.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# As in predicted_cycles: the fixed terms are paid once, and the shares multiply all the others.
FIXED = ("dispatch", "fetch")
SHARES = ("crowding", "spilling", "solitude")
STEPS = 300


def predict(names: list[str], terms: Floats, cycles: Floats) -> Floats:
    spent = terms * cycles
    fixed, shares = np.isin(names, FIXED), np.isin(names, SHARES)
    work = spent[:, ~fixed & ~shares].sum(1) * (1 + spent[:, shares].sum(1))
    return np.asarray(spent[:, fixed].sum(1) + work)


def fit(names: list[str], terms: Floats, measured: Floats) -> Floats:
    """Damped Gauss-Newton on logarithms, so that every cost is positive and every error relative."""
    logs = np.log(np.median(measured) / len(names) / np.maximum(terms.mean(0), 1e-9))
    logs[np.isin(names, SHARES)] = np.log(0.2)

    def errors(at: Floats) -> Floats:
        return np.asarray(np.log(predict(names, terms, np.exp(at)) / measured))

    for _ in range(STEPS):
        now = errors(logs)
        slopes = np.stack([(errors(logs + step) - now) / 1e-4 for step in 1e-4 * np.eye(len(names))], 1)
        damped = slopes.T @ slopes + 1e-4 * len(now) * np.eye(len(names))
        logs -= np.clip(np.linalg.solve(damped, slopes.T @ now), -0.5, 0.5)
    return np.asarray(np.exp(logs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", metavar="REPORT.json", nargs="+", type=Path)
    parser.add_argument("--ghz", type=float, default=1.98, help="the device's clock")
    options = parser.parse_args()
    kernels = [
        kernel["variants"] for path in options.reports for kernel in json.loads(path.read_text())["kernels"]
    ]
    rows = [(i, variant) for i, variants in enumerate(kernels) for variant in variants if variant["ms"] > 0]
    names = list(rows[0][1]["terms"])
    terms = np.array([list(variant["terms"].values()) for _, variant in rows], np.float64)
    measured = np.array([variant["ms"] * 1e6 * options.ghz for _, variant in rows])
    cycles = fit(names, terms, measured)
    print("{" + ", ".join(f".{name} = {cost:.3g}" for name, cost in zip(names, cycles, strict=True)) + "}")

    predicted = predict(names, terms, cycles)
    owners = np.array([i for i, _ in rows])
    groups = [owners == i for i in np.unique(owners)]
    picked = sum(measured[group][predicted[group].argmin()] for group in groups)
    best = sum(measured[group].min() for group in groups)
    error = np.median(abs(predicted / measured - 1))
    print(f"{len(rows)} times, off by a median {error:.1%}; its picks take {picked / best:.3f} of the best")


if __name__ == "__main__":
    main()
