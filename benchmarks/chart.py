"""Draws the speed-up over the best peer from `run.py --json`: chart.py RESULTS.json OUT.svg"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt


def speed_ups(results, mode):
    ratios = {}
    for name, engines in results.items():
        times = {e: row[mode]["warm"] for e, row in engines.items() if "warm" in row[mode]}
        peers = [time for engine, time in times.items() if engine not in ("numpy", "dy2st")]
        if peers and "dy2st" in times:
            ratios[name] = min(peers) / times["dy2st"]
    return dict(sorted(ratios.items(), key=lambda item: item[1]))


def main(source, target):
    results = json.loads(Path(source).read_text())["results"]
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "dy2st"})
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
    for panel, mode, title in zip(panels, ("run", "grad"), ("Forward", "Gradient")):
        ratios = speed_ups(results, mode)
        colours = ["tab:blue" if ratio >= 1 else "tab:red" for ratio in ratios.values()]
        bars = panel.barh(list(ratios), [r - 1 for r in ratios.values()], left=1, color=colours)
        panel.bar_label(bars, [f"{ratio:.2f}" for ratio in ratios.values()], padding=2)
        limits = 0.4, 2.5 * max(ratios.values())
        panel.set(xscale="log", xlim=limits, title=title, xlabel="best peer's time / ours")
        panel.axvline(1, color="black", linewidth=0.8)
    figure.savefig(target, metadata={"Date": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
