"""The table of cost by test that ends a run."""

from __future__ import annotations

from typing import Any

MOST_ROWS = 20
BASES = ["recorded", "recounted", "modelled"]


def lines(tests: dict[str, dict[str, Any]], is_verbose: bool) -> list[str]:
    """The dearest tests first, and then their sum."""
    figures = {name: it["figures"] for name, it in tests.items() if "figures" in it}
    names = sorted(figures, key=lambda name: (-figures[name].get("cost_usd", 0), name))
    shown = names if is_verbose else names[:MOST_ROWS]
    rows = [_row(figures[name], "; ".join([name, *tests[name]["notes"]])) for name in shown]
    if len(names) > 1:
        rows.append(_row(_sum(list(figures.values())), _all_of(figures, len(names) - len(shown))))
    warnings = dict.fromkeys(warning for it in tests.values() for warning in it["warnings"])
    return [
        *_aligned([["cost", "change", "input tokens", "trips", "basis", "test"], *rows] if rows else []),
        *warnings,
    ]


def _sum(tests: list[dict[str, Any]]) -> dict[str, Any]:
    known = {
        name: [it[name] for it in tests if name in it] for name in ["cost_usd", "input_tokens", "round_trips"]
    }
    basis = max((it["basis"] for it in tests), key=BASES.index)
    return {**{name: sum(values) for name, values in known.items() if values}, "basis": basis}


def _all_of(figures: dict[str, dict[str, Any]], unlisted: int) -> str:
    unpriced = sum("cost_usd" not in it for it in figures.values())
    remarks = [f"; {unpriced} without a price"] * bool(unpriced) + [f"; -v lists {unlisted} more"] * bool(
        unlisted
    )
    return f"all {len(figures)}" + "".join(remarks)


def _row(figures: dict[str, Any], name: str) -> list[str]:
    cost, change = figures.get("cost_usd"), figures.get("change")
    return [
        "no price" if cost is None else f"${cost:,.5f}",
        "" if change is None else f"{change:+.1%}" if change else "same",
        f"{figures['input_tokens']:,.0f}",
        f"{figures['round_trips']:,.0f}",
        figures["basis"],
        name,
    ]


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows)]
    return ["  ".join([*map(str.rjust, row[:4], widths), row[4].ljust(widths[4]), row[5]]) for row in rows]
