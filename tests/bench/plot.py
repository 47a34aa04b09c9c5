"""Draws the figure of docs/performance.md from the output of run.sh. It needs matplotlib.

python3 tests/bench/plot.py results.jsonl docs/performance.png
"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

FERRY, OTHER, TARGET = "#1f6feb", "#8c959f", "#cf222e"
# From another run, on another machine; docs/performance.md says which.
MULTIKUEUE_JOBS_PER_S = 2.8


def mark_target(axes, value):
    axes.axhline(value, color=TARGET, linestyle="--", linewidth=1, label="target")


def draw_burst(axes, attached):
    floor, ferry = (attached[name]["burst"]["jobs_per_s"] for name in ("floor", "ferry"))
    names = ["MultiKueue\n(another run)", "Ferry", "A bare\nforwarder"]
    bars = axes.bar(names, [MULTIKUEUE_JOBS_PER_S, ferry, floor], color=[OTHER, FERRY, OTHER])
    axes.bar_label(bars, padding=1)
    axes.margins(y=0.12)
    mark_target(axes, 0.7 * floor)
    axes.set(title="Attached: a burst of 1,000 jobs", ylabel="jobs a second")
    axes.legend(frameon=False, loc="upper left")


def draw_lives(axes, lives):
    rates = lives["jobs_per_s_by_tenth"]
    done = [lives["jobs"] * (index + 1) / len(rates) / 1000 for index in range(len(rates))]
    axes.plot(done, rates, color=FERRY, marker="o")
    mark_target(axes, 1500)
    axes.set(title="Built-in API: whole lives", xlabel="thousands of jobs", ylabel="jobs a second")
    axes.set_ylim(0, 1.15 * max(1500, *rates))


def draw_growth(axes, growth):
    base = growth["base"]
    names = [name for name in growth if name != "base"]
    for key, label, color, width in (
        ("seconds", "time", FERRY, -0.4),
        ("manager_peak_mib", "memory", OTHER, 0.4),
    ):
        ratios = [growth[name][key] / base[key] for name in names]
        bars = axes.bar(names, ratios, width, align="edge", color=color, label=label)
        axes.bar_label(bars, fmt="%.1f")
    axes.set(title="With ten times as many…", ylabel="times the base run")
    axes.legend(frameon=False)


def main():
    source, picture = sys.argv[1:]
    results = {}
    for line in Path(source).read_text().splitlines():
        results |= json.loads(line)
    plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False})
    figure, (left, middle, right) = plt.subplots(1, 3, figsize=(11, 3.4), layout="constrained")
    draw_burst(left, results["attached"])
    draw_lives(middle, results["lives"])
    draw_growth(right, results["growth"])
    figure.savefig(picture, dpi=100)


if __name__ == "__main__":
    main()
