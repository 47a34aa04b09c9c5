"""Draws the figure of docs/performance.md from that page's first table. It needs matplotlib."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

PAGE = Path(__file__).parents[2] / "docs/performance.md"
NAMES = ["MultiKueue", "Ferry", "Forwarder"]
COLORS = ["#8c959f", "#1f6feb", "#d0d7de"]
# By how their rows begin. A panel shows the first number of each cell.
PANELS = {
    "Burst": ("A burst of 500 jobs", "jobs a second"),
    "Submit to start": ("Submit to start", "ms, median"),
    "CPU per job": ("CPU per job in the burst", "ms"),
}


def figures(start):
    row = next(line for line in PAGE.read_text().splitlines() if line.startswith(f"| {start}"))
    return [float(re.search(r"[\d.]+", cell)[0]) for cell in row.split("|")[2:-1]]


def main():
    plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False})
    figure, panels = plt.subplots(1, len(PANELS), figsize=(11, 3.2), layout="constrained")
    for axes, (start, (title, unit)) in zip(panels, PANELS.items(), strict=True):
        axes.bar_label(axes.bar(NAMES, figures(start), color=COLORS), padding=1)
        axes.margins(y=0.12)
        axes.set(title=title, ylabel=unit)
    figure.savefig(PAGE.with_suffix(".png"), dpi=100)


if __name__ == "__main__":
    main()
