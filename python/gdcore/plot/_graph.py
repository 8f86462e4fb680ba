"""The picture of one descent step."""

from typing import Any

import numpy as np

from gdcore.diagnostics._trace import GRAPH, Trace, shown
from gdcore.plot._canvas import axes_or_new

_PLACES = {
    "x": (0, 2),
    "w": (0, 1),
    "t": (1, 2),
    "b": (1, 1),
    "y_hat": (2, 2),
    "y": (2, 1),
    "r": (3, 2),
    "loss": (4, 2),
}


def computational_graph(trace: Trace, *, ax: Any = None) -> Any:
    """The graph from `diagnostics.trace_step`: each node's value and gradient, and the update."""
    ax, boxes = axes_or_new(ax, (10, 3.2)), {}
    for node, (symbol, _, _) in GRAPH.items():
        lines = [
            trace.heading(node),
            _brief(trace.forward[node]),
            f"∂L/∂{symbol} = {_brief(trace.gradients[node])}",
        ]
        learned = node in trace.updated
        lines += [f"{symbol} ← {_brief(trace.updated[node])}"] if learned else []
        frame = {
            "boxstyle": "round,pad=0.5",
            "facecolor": "#ffe9c7" if learned else "#e3eefa",
            "edgecolor": "0.4",
        }
        boxes[node] = ax.text(
            *_PLACES[node],
            "\n".join(lines),
            ha="center",
            va="center",
            fontsize="small",
            linespacing=1.5,
            bbox=frame,
        ).get_bbox_patch()
    for node, (_, _, sources) in GRAPH.items():
        for source in sources:
            arrow = {
                "arrowstyle": "-|>",
                "color": "0.3",
                "patchA": boxes[source],
                "patchB": boxes[node],
            }
            ax.annotate("", _PLACES[node], _PLACES[source], arrowprops=arrow)
    ax.set(xlim=(-0.5, 4.5), ylim=(0.5, 2.5))
    ax.set_axis_off()
    return ax


def _brief(value: Any) -> str:
    if np.ndim(value) == 0:
        return shown(value)
    return (
        "(" + ", ".join(f"{entry:.3g}" for entry in value[:2]) + (", …)" if len(value) > 2 else ")")
    )
