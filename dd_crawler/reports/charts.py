"""Charts as inline SVG, coloured by assets/style.css. They need no script."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dd_crawler.reports.markup import Html, tag
from dd_crawler.reports.wording import duration, percent, rate

# Heights are pixels and widths are percentages, so that labels keep their size on any screen.
_HEIGHT, _TOP, _BOTTOM = 220, 10, 196
_MOST_BAR_LABELS = 11
_CLOCK_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200)


@dataclass(frozen=True)
class Series:
    name: str
    values: Sequence[float]  # NaN is left out
    style: str  # classes: a colour such as "c1" or "bad", and "area" or "thin"


def speed_chart(
    times: Sequence[float], seconds: float, speeds: Sequence[float], *more: Series
) -> Html:
    return _line_chart(
        "Pages a second", times, seconds, [Series("pages", speeds, "c1 area"), *more]
    )


def harvest_chart(
    times: Sequence[float], seconds: float, now: Sequence[float], so_far: Sequence[float]
) -> Html:
    series = [Series("at the time", now, "good area"), Series("so far", so_far, "c1 thin")]
    return _line_chart("Harvest", times, seconds, series, percent)


def _line_chart(
    title: str,
    times: Sequence[float],
    seconds: float,
    series: Sequence[Series],
    show: Callable[[float], str] = rate,
) -> Html:
    highest = max((v for line in series for v in line.values if not math.isnan(v)), default=0)
    top, parts = _value_axis(highest, show)

    def x_of(time: float) -> float:
        return round(100 * time / seconds, 2)

    step = _time_step(seconds)
    for n in range(int(seconds / step) + 1):
        parts.append(_label(duration(n * step) if n else "0", x_of(n * step)))
    curves = []
    for line in series:
        known = [(t, v) for t, v in zip(times, line.values, strict=True) if not math.isnan(v)]
        if not known:
            continue
        # An interval's value holds from edge to edge, so the line spans the chart.
        if known[0][0] == times[0]:
            known.insert(0, (0, known[0][1]))
        if known[-1][0] == times[-1]:
            known.append((seconds, known[-1][1]))
        points = " ".join(f"{x_of(time)},{_y_of(value, top)}" for time, value in known)
        if "area" in line.style:
            floor = f"{x_of(known[-1][0])},{_BOTTOM} {x_of(known[0][0])},{_BOTTOM}"
            curves.append(tag("polygon", points=f"{points} {floor}", class_=line.style))
        curves.append(tag("polyline", points=points, class_=line.style))
    parts.append(tag("svg", *curves, viewBox=f"0 0 100 {_HEIGHT}", preserveAspectRatio="none"))
    width = 100 / len(times)
    for n, time in enumerate(times):
        values = [f"{s.name}: {show(s.values[n])}" for s in series if not math.isnan(s.values[n])]
        tip = tag("title", "\n".join([duration(time), *values]))
        place = {"x": _across(x_of(time) - width / 2), "y": _TOP, "height": _BOTTOM - _TOP}
        parts.append(tag("rect", tip, width=_across(width), class_="hover", **place))
    legend = [tag("span", line.name, class_=line.style) for line in series]
    return _figure(title, parts, legend)


def bar_chart(title: str, bars: Sequence[tuple[str, int, str]]) -> Html:
    """Each bar is a label, a count and a colour's class."""
    top, parts = _value_axis(max(4, *(count for _, count, _ in bars)), rate)
    room = 100 / len(bars)
    width = min(room * 0.76, 13)
    for n, (label, count, style) in enumerate(bars):
        middle, y = room * (n + 0.5), _y_of(count, top)
        place = {"x": _across(middle - width / 2), "y": y, "height": round(_BOTTOM - y, 1)}
        tip = tag("title", f"{label}: {count:,}")
        parts.append(tag("rect", tip, width=_across(width), rx=2, class_=style, **place))
        if n % math.ceil(len(bars) / _MOST_BAR_LABELS) == 0:
            parts.append(_label(label, middle))
    return _figure(title, parts, [])


def _figure(title: str, parts: list[Html], legend: list[Html]) -> Html:
    return tag(
        "section",
        tag("header", tag("h2", title), tag("div", *legend, class_="legend")),
        tag("svg", *parts, height=_HEIGHT, role="img", aria_label=title, class_="chart"),
        class_="card",
    )


def _value_axis(highest: float, show: Callable[[float], str]) -> tuple[float, list[Html]]:
    step = _round_up((highest or 1) / 5)
    lines = math.ceil((highest or 1) / step - 1e-9)
    parts = []
    for n in range(lines + 1):
        y = _y_of(n, lines)
        parts.append(tag("line", x1=0, x2="100%", y1=y, y2=y))
        parts.append(tag("text", show(n * step), x=-8, y=y + 4, text_anchor="end"))
    return lines * step, parts


def _label(text: str, x: float) -> Html:
    return tag("text", text, x=_across(x), y=_HEIGHT - 6, text_anchor="middle")


def _across(x: float) -> str:
    return f"{x:.2f}%"


def _y_of(value: float, top: float) -> float:
    return round(_BOTTOM - (_BOTTOM - _TOP) * value / top, 1)


def _round_up(value: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(n * power for n in (1, 2, 5, 10) if n * power >= value * (1 - 1e-9))


def _time_step(seconds: float) -> float:
    least = seconds / 4
    if least < 1:
        return _round_up(least)
    return next((step for step in _CLOCK_STEPS if step >= least), 86400 * _round_up(least / 86400))
