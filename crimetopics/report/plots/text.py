"""The curves of an evaluation: the paper's Figure 1, and what it leaves out."""

from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crimetopics.errors import InputError
from crimetopics.report.plots.style import MUTED, line_style, new_figure
from crimetopics.report.text_scores import SETTINGS
from crimetopics.settings.text import TEXT_MODELS
from crimetopics.text.evaluation.evaluate import SELF_CONDITIONED, Evaluation

CURVES_SIZE = (13.0, 6.8)

_PANELS = {
    "recall": "Recall ↑",
    "precision": "Precision ↑",
    "l1": "ℓ1 distance ↓",
    "quality": "Quality: NPMI times diversity ↑",
    "coherence_5": "Coherence@5 ↑",
    "entropy": "Topic entropy",
    "ari": "Adjusted Rand index ↑",
    "p_at_j": "P@10 ↑",
    "completion_perplexity_mixture": "Completion perplexity ↓",
}


def panels(evaluation: Evaluation) -> dict[str, str]:
    """The title of each of the eight measures that are drawn."""
    left_out = "p_at_j" if "ari" in evaluation.scores else "ari"
    return {
        name: title + " *" * (name in SELF_CONDITIONED)
        for name, title in _PANELS.items()
        if name != left_out
    }


def plot_curves(evaluation: Evaluation, figure: Figure | None) -> list[Axes]:
    """A panel for each measure."""
    if not evaluation.scores["model"].isin(TEXT_MODELS).any():
        raise InputError("only baselines were evaluated, and they have no curves. See scores.")
    figure = figure or new_figure(CURVES_SIZE)
    axes = list(figure.subplots(2, 4).flat)
    for ax, (measure, title) in zip(axes, panels(evaluation).items(), strict=True):
        plot_curve(evaluation, measure, ax, legend=False).set_title(title, size=10)

    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right upper", frameon=False)
    held = evaluation.summary["held_out"]["documents"]
    title = f"{evaluation.summary['corpus']['input']}: {held:,} held-out documents"
    figure.suptitle(title, x=0.01, ha="left", parse_math=False)
    note = "* Sees the document that it scores, and so does not compare fairly across λ."
    figure.supxlabel(note, size=9, color=MUTED, x=0.01, ha="left")
    return axes


def plot_curve(evaluation: Evaluation, measure: str, ax: Axes, *, legend: bool) -> Axes:
    """One line for each sampler and each combination of the settings that are not on the axis."""
    scores = evaluation.scores[evaluation.scores["model"].isin(TEXT_MODELS)]
    values = {name: scores[name].nunique() for name in SETTINGS}
    axis = max(values, key=lambda name: values[name])
    others = [name for name in SETTINGS if name != axis and values[name] > 1]
    lines = scores.groupby(["model", *others], sort=False, dropna=False)
    for index, (_, table) in enumerate(lines):
        first, table = table.iloc[0], table.sort_values(axis)
        named = first[others].dropna().items()
        label = ", ".join([first["model"], *(f"{SETTINGS[str(k)]} = {v:g}" for k, v in named)])
        if table[axis].isna().all():
            ax.axhline(first[measure], lw=1, label=label, **line_style(index))
        else:
            ax.plot(table[axis], table[measure], marker="o", label=label, **line_style(index))
    ax.set(xlabel=SETTINGS[axis], xscale="linear" if axis == "lambda" else "log")
    if axis != "lambda":
        ax.set_xticks(ticks := scores[axis].unique().astype(float), [f"{x:g}" for x in ticks])
        ax.xaxis.set_minor_locator(ticker.NullLocator())
    ax.spines[["top", "right"]].set_visible(False)
    if legend:
        # However long it is, it may not squeeze the axes away.
        ax.legend(frameon=False, fontsize=8).set_in_layout(False)
    return ax
