"""Figures, as the plain dictionaries that plotly.js takes: plotly's own classes cost far more than the data does."""

import json
from typing import Any

import gradio as gr
import numpy as np
from gradio.components.plot import PlotData

from voicekiln.audio.spectra import HOP_S, log_mel
from voicekiln.runs.history import curve, metric_names
from voicekiln.runs.records import Run
from voicekiln_ui.context import hidden_text

Figure = dict[str, Any]

INK, GRID = "#7f858f", "rgba(128, 128, 128, 0.2)"  # legible on light and on dark
SERIES = {
    "train": ("Training", {"mode": "lines", "line": {"color": "#d15a22", "width": 1.5}}),
    "validation": ("Validation (held-out clips)", {"mode": "lines+markers", "line": {"color": "#3b82f6"}}),
    "subset": ("A few training clips", {"mode": "lines+markers", "line": {"color": "#10b981", "dash": "dot"}}),
    "system": ("", {"mode": "lines", "line": {"color": "#d15a22", "width": 1.5}}),
}
MOST_COLUMNS = 700
OVERLAY_COLOURS = ("#f43f5e", "#f59e0b")


class LivePlot:
    """A plot that keeps the user's zoom. Write `json.dumps(figure)` to `feed`, or have the shell poll for it.

    Gradio rebuilds a plot for each figure that it is sent, so it draws this one once and page.js updates it.
    """

    def __init__(self, elem_id: str) -> None:
        blank = json.dumps({"data": [], "layout": layout_of("", "")})
        gr.Plot(PlotData(type="plotly", plot=blank), elem_id=elem_id, elem_classes="vk-plot", show_label=False)
        self.feed = hidden_text()
        self.feed.change(None, self.feed, js=f"figure => voicekiln.plot('{elem_id}', figure)")


def chart_names(run: Run, stage: str) -> list[str]:
    """The loss, then the recipe's own metrics, then the loop's."""
    names = [name.split("/", 1) for name in metric_names(run, stage)]
    ordered = [metric for _, metric in sorted(names, key=lambda parts: (parts[0] == "system", parts[1]))]
    return list(dict.fromkeys(["loss", *ordered]))


def chart_title(metric: str) -> str:
    return metric.replace("_", " ").capitalize().replace(" mb", " (MB)")


def curves(run: Run, stage: str, metric: str) -> Figure:
    traces = []
    for source, (label, style) in SERIES.items():
        steps, values = curve(run, stage, f"{source}/{metric}")
        if steps:
            rounded = [float(f"{value:.5g}") for value in values]
            traces.append({"type": "scatter", "name": label or _plain(metric), "x": steps, "y": rounded} | style)
    layout = layout_of("Step", _plain(chart_title(metric))) | {"uirevision": f"{run.id}/{stage}/{metric}"}
    return {"data": traces, "layout": layout | {"showlegend": len(traces) > 1, "hovermode": "x unified"}}


def spectrogram(samples: np.ndarray, rate: int) -> Figure:
    decibels = log_mel(samples, rate) * 20 / np.log(10)
    stride = -(-decibels.shape[1] // MOST_COLUMNS)
    levels = np.maximum(decibels - decibels.max(), -80)[:, ::stride].round().astype(int)
    return heatmap(levels.tolist(), HOP_S * stride, "Mel band (low to high)", "band %{y}: %{z} dB")


def heatmap(rows: Any, frame_s: float, y_title: str, hover: str) -> Figure:
    trace = {"type": "heatmap", "z": rows, "dx": frame_s, "x0": 0, "colorscale": "Viridis", "showscale": False}
    trace["hovertemplate"] = f"%{{x:.2f}} s, {hover}<extra></extra>"
    return {"data": [trace], "layout": layout_of("Seconds", y_title)}


def overlaid(samples: np.ndarray, rate: int, overlay: dict[str, Any]) -> Figure:
    """A spectrogram under a token preview's `Overlay`: each curve on an axis of its own, and the symbols above."""
    figure = spectrogram(samples, rate)
    layout = figure["layout"]
    for number, (label, values), colour in zip((2, 3), overlay["curves"].items(), OVERLAY_COLOURS, strict=False):
        line = {"type": "scatter", "mode": "lines", "line": {"color": colour}, "name": _plain(label)}
        figure["data"].append(line | {"y": values, "dx": overlay["frame_s"], "yaxis": f"y{number}"})
        layout[f"yaxis{number}"] = {"overlaying": "y", "side": "right", "showgrid": False, "visible": number == 2}
    starts, symbols = zip(*overlay["marks"], strict=True)
    ticks = {"tickvals": starts, "ticktext": [_plain(symbol) for symbol in symbols], "tickangle": 0, "ticks": "outside"}
    layout["xaxis2"] = {"overlaying": "x", "matches": "x", "side": "top", "showgrid": False} | ticks
    figure["data"].append({"type": "scatter", "x": [0], "y": [None], "xaxis": "x2", "showlegend": False})  # shows it
    layout["xaxis"] = layout["xaxis"] | {"range": [0, len(samples) / rate]}
    layout["margin"] = layout["margin"] | {"r": 45}
    return figure


def layout_of(x_title: str, y_title: str) -> dict[str, Any]:
    axis = {"gridcolor": GRID, "zeroline": False, "automargin": True, "exponentformat": "e"}
    return {
        "xaxis": axis | {"title": {"text": x_title}},
        "yaxis": axis | {"title": {"text": y_title}},
        "font": {"color": INK},
        "paper_bgcolor": "rgba(0, 0, 0, 0)",
        "plot_bgcolor": "rgba(0, 0, 0, 0)",
        "hoverlabel": {"bgcolor": "#1f2937", "font": {"color": "#f9fafb"}},
        "margin": {"l": 50, "r": 15, "t": 24, "b": 50},
        "legend": {"orientation": "h", "x": 0, "yref": "container", "y": 0, "yanchor": "bottom"},
    }


def _plain(text: str) -> str:
    """Plotly draws some tags, links among them, and a metric's name may come from someone else's project."""
    return text.replace("&", "&amp;").replace("<", "&lt;")
