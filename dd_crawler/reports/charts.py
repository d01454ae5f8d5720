"""Charts as inline SVG, coloured by assets/style.css. They need no script."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dd_crawler.reports.markup import Html, tag
from dd_crawler.reports.wording import duration, rate

_WIDTH, _HEIGHT = 560, 220
_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 540, 10, 196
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
    return _line_chart("Harvest", times, seconds, series, "{:.0%}".format)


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
        return round(_LEFT + (_RIGHT - _LEFT) * time / seconds, 1)

    step = _time_step(seconds)
    for n in range(int(seconds / step) + 1):
        parts.append(_label(duration(n * step) if n else "0", x_of(n * step)))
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
            parts.append(tag("polygon", points=f"{points} {floor}", class_=line.style))
        parts.append(tag("polyline", points=points, class_=line.style))
    width = round((_RIGHT - _LEFT) / len(times), 1)
    for n, time in enumerate(times):
        values = [f"{s.name}: {show(s.values[n])}" for s in series if not math.isnan(s.values[n])]
        tip = tag("title", "\n".join([duration(time), *values]))
        place = {"x": round(x_of(time) - width / 2, 1), "y": _TOP, "height": _BOTTOM - _TOP}
        parts.append(tag("rect", tip, width=width, class_="hover", **place))
    legend = [tag("span", line.name, class_=line.style) for line in series]
    return _figure(title, parts, legend)


def bar_chart(title: str, bars: Sequence[tuple[str, int, str]]) -> Html:
    """Each bar is a label, a count and a colour's class."""
    top, parts = _value_axis(max(4, *(count for _, count, _ in bars)), rate)
    room = (_RIGHT - _LEFT) / len(bars)
    width = min(room * 0.76, 64)
    for n, (label, count, style) in enumerate(bars):
        middle, y = round(_LEFT + room * (n + 0.5), 1), _y_of(count, top)
        place = {"x": round(middle - width / 2, 1), "y": y, "height": round(_BOTTOM - y, 1)}
        tip = tag("title", f"{label}: {count:,}")
        parts.append(tag("rect", tip, width=round(width, 1), rx=2, class_=style, **place))
        parts.append(_label(label, middle))
    return _figure(title, parts, [])


def _figure(title: str, parts: list[Html], legend: list[Html]) -> Html:
    box = f"0 0 {_WIDTH} {_HEIGHT}"
    return tag(
        "section",
        tag("header", tag("h2", title), tag("div", *legend, class_="legend")),
        tag("svg", *parts, viewBox=box, role="img", aria_label=title, class_="chart"),
        class_="card",
    )


def _value_axis(highest: float, show: Callable[[float], str]) -> tuple[float, list[Html]]:
    step = _round_up((highest or 1) / 5)
    lines = math.ceil((highest or 1) / step - 1e-9)
    parts = []
    for n in range(lines + 1):
        y = _y_of(n, lines)
        parts.append(tag("line", x1=_LEFT, x2=_RIGHT, y1=y, y2=y))
        parts.append(tag("text", show(n * step), x=_LEFT - 8, y=y + 4, text_anchor="end"))
    return lines * step, parts


def _label(text: str, x: float) -> Html:
    return tag("text", text, x=x, y=_HEIGHT - 6, text_anchor="middle")


def _y_of(value: float, top: float) -> float:
    return round(_BOTTOM - (_BOTTOM - _TOP) * value / top, 1)


def _round_up(value: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(n * power for n in (1, 2, 5, 10) if n * power >= value * (1 - 1e-9))


def _time_step(seconds: float) -> float:
    least = seconds / 6
    if least < 1:
        return _round_up(least)
    return next((step for step in _CLOCK_STEPS if step >= least), 86400 * _round_up(least / 86400))
