#!/usr/bin/env python3
"""Plots speed against device memory from the results of run.py. It needs matplotlib."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from curves import PANELS, Panel, Point, panels_of
from report import read_results

# The page shows through, so each colour has a contrast of about 4 with both white and black.
GREY, BLUE, ORANGE = "#787f87", "#2f7fe0", "#cc6416"
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "tiershim",
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 11,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.alpha": 0.2,
    **dict.fromkeys(("text.color", "axes.edgecolor", "axes.labelcolor", "grid.color"), GREY),
    **dict.fromkeys(("xtick.color", "ytick.color"), GREY),
}
TOP_PERCENT = 112
LEFT, RIGHT = -1, 1


def label(axes: Any, text: str, point: Point, colour: str, side: int, rise: float = 0) -> None:
    axes.annotate(
        text,
        point,
        xytext=(7 * side, rise),
        textcoords="offset points",
        color=colour,
        ha="left" if side == RIGHT else "right",
        va="center",
        fontsize=9,
    )


def draw_panel(axes: Any, panel: Panel, is_large: bool) -> None:
    points = [panel.native, *panel.tiershim, *panel.other_run, *panel.peers.values()]
    width = 1.08 * max(point.gib for point in points)
    height = max(TOP_PERCENT, 1.1 * max(point.percent for point in points))
    axes.set(title=panel.name, xlim=(0, width), ylim=(0, height), yticks=range(0, 101, 25))
    axes.yaxis.set_major_formatter("{x:.0f}%")

    axes.plot(*panel.native, "s", color=GREY)
    label(axes, "native", panel.native, GREY, LEFT, rise=5)
    if panel.tiershim:
        axes.plot(*zip(*panel.tiershim, strict=True), "o-", color=BLUE)
        middle = panel.tiershim[len(panel.tiershim) // 2]
        label(axes, "tiershim", middle, BLUE, RIGHT if panel.other_run else LEFT, rise=6)
    if panel.other_run:
        axes.plot(*zip(*panel.other_run, strict=True), "o--", color=BLUE, markerfacecolor="none")
        label(axes, "tiershim, another run", panel.other_run[-1], BLUE, LEFT, rise=6)
    for name, point in panel.peers.items():
        axes.plot(*point, "D", color=ORANGE, markersize=5)
        # In the large panel, tiershim's line lies to a peer's left.
        side = RIGHT if is_large or point.gib < width / 2 else LEFT
        label(axes, name, point, ORANGE, side, rise=-2)


def save(panels: Sequence[Panel], path: Path) -> None:
    matplotlib = importlib.import_module("matplotlib")
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(STYLE)
        figure = importlib.import_module("matplotlib.figure").Figure((9, 4.6), layout="constrained")
        large, *small = panels
        grid = figure.add_gridspec(len(small) or 1, 2, width_ratios=(3, 2))
        draw_panel(figure.add_subplot(grid[:, 0] if small else grid[:, :]), large, is_large=True)
        for row, panel in enumerate(small):
            draw_panel(figure.add_subplot(grid[row, 1]), panel, is_large=False)
        figure.supxlabel("Peak device memory, GiB", fontsize=10)
        figure.supylabel("Share of native speed", fontsize=10)
        metadata = {"Date": None, "Creator": None} if path.suffix == ".svg" else None
        figure.savefig(path, transparent=True, metadata=metadata)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path)
    parser.add_argument("--output", type=Path, required=True, help="an .svg or .png file")
    arguments = parser.parse_args()
    try:
        panels = panels_of([read_results(path, "run.py", "cases") for path in arguments.results])
        if not panels:
            sys.exit(f"the results have no native run of any of: {', '.join(PANELS)}")
        save(panels, arguments.output)
    except ModuleNotFoundError as error:
        sys.exit(f"{error}: pip install matplotlib")
    except (OSError, ValueError) as error:
        sys.exit(str(error))
    for panel in panels:
        limits = len(panel.tiershim) + len(panel.other_run)
        print(f"{panel.name}: {limits} of tiershim's limits, {len(panel.peers)} peers")


if __name__ == "__main__":
    main()
