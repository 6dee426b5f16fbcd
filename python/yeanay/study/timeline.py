"""Plots one recording: its waveform, utterances, pitch, and the model's outputs over time."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray

from yeanay import _core
from yeanay._core import Error
from yeanay.audio import Excerpt, Samples, read
from yeanay.base.files import replace_atomically
from yeanay.evaluation.plot_style import COLORS, STYLE
from yeanay.listening.event import Event
from yeanay.listening.features import pitch
from yeanay.listening.model import Model

_SUFFIXES = (".svg", ".pdf", ".png")
_STYLE: Any = STYLE | {"legend.loc": "upper left"}
_LABEL_COLORS = {
    "positive": COLORS[0],
    "negative": COLORS[3],
    "neutral": COLORS[2],
    "unsure": "#999999",
}
_OTHER_COLORS = [color for color in COLORS if color not in _LABEL_COLORS.values()]
_LINE_COLOR = "#333333"
_WAVEFORM_BINS = 2000
_MAX_SCORE_LABELS = 16


def save_timeline(
    excerpt: Excerpt, model: Model, path: Path, threshold: float | None = None
) -> None:
    """Plots `excerpt` and saves the figure. Its time axis counts from the start of the file.

    Args:
        excerpt: The audio to plot.
        model: The model whose events and outputs are shown.
        path: The output file. Its suffix selects the format: .svg, .pdf or .png.
        threshold: The confidence threshold; None for the model's default.

    Raises:
        Error: The suffix is unsupported, or the excerpt is empty or too long.
    """
    if path.suffix.lower() not in _SUFFIXES:
        raise Error(f"{path}: the file name must end in one of {', '.join(_SUFFIXES)}")
    with matplotlib.rc_context(_STYLE):
        figure = _plot_timeline(excerpt, model, threshold)
        with replace_atomically(path) as temporary:
            figure.savefig(temporary, dpi=150)


def _read_excerpt(excerpt: Excerpt) -> tuple[Samples, int]:
    max_seconds = _core.MAX_CLIP_SECONDS
    end = min(excerpt.end or np.inf, excerpt.start + max_seconds + 1)
    samples, sample_rate = read(Excerpt(excerpt.path, excerpt.start, end))
    if len(samples) > max_seconds * sample_rate:
        raise Error(f"{excerpt}: a plot shows at most {max_seconds:g} s; use --start and --end")
    if not len(samples):
        raise Error(f"{excerpt} holds no audio")
    return samples, sample_rate


def _plot_timeline(excerpt: Excerpt, model: Model, threshold: float | None) -> Figure:
    samples, sample_rate = _read_excerpt(excerpt)
    events = model.listen(samples, sample_rate, threshold)
    times, curves = model.outputs(samples, sample_rate)
    speech_probabilities = curves.pop("speech")
    other_names = [name for name in [*model.labels, *curves] if name not in _LABEL_COLORS]
    colors = dict(zip(dict.fromkeys(other_names), cycle(_OTHER_COLORS))) | _LABEL_COLORS

    figure = Figure(figsize=(11, 6.5), layout="constrained")
    panels = figure.subplots(4, sharex=True, height_ratios=[3, 2, 1.2, 3])
    waveform_axes, pitch_axes, vad_axes, output_axes = panels
    figure.suptitle(_sanitize_text(Path(excerpt.path).name))
    offset = excerpt.start
    _draw_waveform(waveform_axes, samples, sample_rate, offset)
    _draw_events(panels, events, colors, offset)
    pitch_times, hertz = pitch(samples, sample_rate)
    pitch_axes.plot(
        pitch_times[hertz > 0] + offset, hertz[hertz > 0], ".", markersize=2, color=_LINE_COLOR
    )
    pitch_axes.set(ylabel="Pitch (Hz)", ylim=(0, None if hertz.any() else 400))
    vad_axes.plot(times + offset, speech_probabilities, color=_LINE_COLOR, linewidth=1)
    vad_axes.set(ylabel="Speech", ylim=(-0.05, 1.05), yticks=[0, 1])
    _draw_outputs(output_axes, times + offset, curves, colors)
    output_axes.set(xlabel="Time (s)", xlim=(offset, offset + len(samples) / sample_rate))
    if model.preset == "default":
        output_axes.set(ylabel="Running probability", ylim=(-0.03, 1.03))
    figure.align_ylabels()
    return figure


def _sanitize_text(text: str) -> str:
    """Replaces control characters, which SVG cannot contain."""
    return "".join(c if c.isprintable() else "\ufffd" for c in text)


def _draw_waveform(axes: Axes, samples: Samples, sample_rate: int, offset: float) -> None:
    starts = np.arange(0, len(samples), -(-len(samples) // _WAVEFORM_BINS))
    low, high = np.minimum.reduceat(samples, starts), np.maximum.reduceat(samples, starts)
    axes.fill_between(
        starts / sample_rate + offset, low, high, color=_LINE_COLOR, linewidth=0.4, zorder=2
    )
    axes.set_ylabel("Waveform")


def _draw_events(
    panels: Sequence[Axes], events: Sequence[Event], colors: Mapping[str, str], offset: float
) -> None:
    """Shades each utterance by its label, and prints its score above it if there are few."""
    top_axes = panels[0]
    for event in events:
        start, end = event.start + offset, event.end + offset
        for axes in panels:
            axes.axvspan(start, end, color=colors[event.label], alpha=0.15, linewidth=0)
        if event.score is not None and len(events) <= _MAX_SCORE_LABELS:
            text_style = {
                "transform": top_axes.get_xaxis_transform(),
                "ha": "center",
                "va": "bottom",
            }
            top_axes.text((start + end) / 2, 1, f"{event.score:+.2f}", None, **text_style)
    if labels := sorted({event.label for event in events}):
        patches = [Patch(color=colors[label], alpha=0.3, linewidth=0) for label in labels]
        top_axes.legend(
            patches, list(map(_sanitize_text, labels)), title="Label", bbox_to_anchor=(1, 1)
        )


def _draw_outputs(
    axes: Axes,
    times: NDArray[np.float64],
    curves: Mapping[str, NDArray[np.float32]],
    colors: Mapping[str, str],
) -> None:
    lines = [axes.plot(times, curves[name], color=colors[name], lw=1.2)[0] for name in curves]
    if "combined" in curves:  # emphasise the paper preset's decision over its output neurons
        for name, line in zip(curves, lines, strict=True):
            line.set(**({"color": "black"} if name == "combined" else {"lw": 0.6, "alpha": 0.6}))
    axes.legend(lines, list(map(_sanitize_text, curves)), bbox_to_anchor=(1, 1))
    axes.set_ylabel("Output")
