"""The N-way analysis of variance of a study, with Type II sums of squares."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.base.optional import library
from facemap_core.base.progress import Progress
from facemap_core.options.study import AnovaOptions
from facemap_core.perception.tables import coded, column_key
from facemap_core.perception.trials import OBSERVER, Trials

_USUAL_FACTORS = ("level", "distortion", "part", "method", "condition", "scene", *OBSERVER)
_MOST_CELLS = 40_000_000  # of the design matrix

Terms = dict[tuple[str, ...], np.ndarray]  # each term's factors -> its columns of the design matrix


class Effect(NamedTuple):
    factor: str
    df: int
    sum_sq: float
    F: float | None  # None for the residual, and for a factor that the others already explain
    p: float | None
    partial_eta_sq: float | None


def analyse(trials: Trials, options: AnovaOptions, progress: Progress) -> list[Effect]:
    """Of ratings when the tables have the response column, and of pairwise choices otherwise."""
    response = options.response or ("rating" if trials.has("rating") and not trials.paired else "")
    paired = [] if response else trials.paired
    usual = [name for name in _USUAL_FACTORS if name in paired or trials.has(name)]
    factors = list(dict.fromkeys(map(column_key, options.factors or [*usual, *paired])))
    values = trials.numbers(response) if response else trials.chose_a().astype(float)
    if not np.ptp(values):
        raise InputError("every answer is the same, so there is no variance to analyse; collect more trials")
    sided = [name for name in factors if name in paired]
    if not (factors if response else sided):
        what = "columns" if response else "names that have an _A and a _B column"
        raise InputError(f"there is nothing to explain the answers by; give {what} with --factors")

    terms: Terms = {}
    crossed = factors if response else sided
    for term in (*combinations(crossed, 1), *(combinations(crossed, 2) if options.interactions else ())):
        if response:
            labels = ["\n".join(row) for row in zip(*(trials.column(name) for name in term), strict=True)]
            terms[term] = _indicators(labels, terms)
        else:  # what side A has, minus what side B has
            terms[term] = np.subtract(*np.split(_indicators(trials.conditions(term), terms), 2))
    labels_of = {term: ":".join(term) for term in terms}
    # Both sides share the head and the observer, so those cannot favour a side: they can only scale the preference.
    if shared := [name for name in factors if name not in crossed]:
        preference = _fit(values, list(terms.values())).fittedvalues - values.mean()
        for name in shared:
            terms[(*sided, name)] = _indicators(trials.column(name), terms) * preference[:, None]
            labels_of[(*sided, name)] = name

    full = _fit(values, list(terms.values()))
    if full.df_resid < 1 or full.ssr < 1e-12 * full.centered_tss:
        raise InputError("the factors explain every answer exactly, which leaves no error; use fewer --factors")
    effects = []
    for number, term in enumerate(terms):
        progress("Fitting", number / len(terms))
        others = [columns for other, columns in terms.items() if not set(term) <= set(other)]
        fuller = full if len(others) == len(terms) - 1 else _fit(values, [*others, terms[term]])
        effects.append(_effect(labels_of[term], _fit(values, others), fuller, full))
    return [*effects, Effect("residual", int(full.df_resid), float(full.ssr), None, None, None)]


def _indicators(labels: Sequence[str], earlier: Terms) -> np.ndarray:
    names, number = coded(labels)
    if len(labels) * len(names) + sum(columns.size for columns in earlier.values()) > _MOST_CELLS:
        raise InputError("the factors have too many levels for this many rows; use fewer --factors")
    return (number[:, None] == np.arange(1, len(names))).astype(float)


def _fit(values: np.ndarray, terms: list[np.ndarray]) -> Any:
    from scipy.linalg import qr

    design = np.column_stack([np.ones(len(values)), *terms])
    # Columns that others determine (the reference is a part and a distortion at once) would spoil the rank.
    triangle, order = qr(design.T @ design, mode="r", pivoting=True)
    pivots = np.abs(np.diag(triangle))
    independent = design[:, np.sort(order[pivots > 1e-10 * pivots[0]])]
    return library("statsmodels.regression.linear_model").OLS(values, independent, hasconst=True).fit(method="qr")


def _effect(name: str, without: Any, including: Any, full: Any) -> Effect:
    from scipy.stats import f

    if without.df_resid <= including.df_resid:
        return Effect(name, 0, 0.0, None, None, None)
    row = library("statsmodels.stats.anova").anova_lm(without, including, scale=full.mse_resid).iloc[1]
    p = f.sf(row["F"], row["df_diff"], full.df_resid)
    share = row["ss_diff"] / (row["ss_diff"] + full.ssr)
    return Effect(name, int(row["df_diff"]), float(row["ss_diff"]), float(row["F"]), float(p), float(share))
