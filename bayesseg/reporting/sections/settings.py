"""What it takes to get the same segments again."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

import bayesseg
from bayesseg.base.wording import counted
from bayesseg.clustering.chaid.fit import ChaidFit
from bayesseg.clustering.combined import CombinedFit
from bayesseg.families.contract import Family
from bayesseg.latent_class.fit import fitted_mixture
from bayesseg.reporting.document import Block, Cell, Code, Column, Row, Section, Table
from bayesseg.reporting.findings import Findings
from bayesseg.reporting.subject import Subject
from bayesseg.results.segmentation import Merged, Segmentation
from bayesseg.stats.weighted import effective_size

_METHODS = {
    "LatentClass": "Latent-class analysis",
    "KCentroids": "K-centroids clustering",
    "Hierarchical": "Hierarchical clustering",
    "Ensemble": "Ensemble clustering",
    "Chaid": "CHAID tree",
}
_ESTIMATION = {
    "em": "EM, from random starts",
    "vi": "Variational Bayes",
    "advi": "Variational Bayes (ADVI)",
    "nuts": "Markov chains (NUTS)",
    "draws": "The analyst's own posterior draws",
}


def method_name(subject: Subject) -> str:
    if isinstance(subject.source, CombinedFit):
        return f"Consensus of {counted(len(subject.source.sources), 'segmentation')}"
    return _METHODS.get(type(getattr(subject.source, "model", None)).__name__, "Segmentation")


def settings(findings: Findings) -> Section:
    subject = findings.subject
    rows = [Row(name, [Cell(value)]) for name, value in _facts(subject)]
    blocks: list[Block] = [Table("Settings", "Setting", [Column("Value")], rows, sheet="Settings")]
    if rows := list(_columns(findings)):
        blocks.append(
            Table("Columns", "Column", [Column("Use"), Column("Question")], rows, "", "Columns", folded=True)
        )
    if hasattr(subject.source, "model"):
        code = "\n".join(["import bayesseg as bs", "", *_statements(subject.fit)])
        blocks.append(Code("To get these segments again from the same data", code, "Code"))
    return Section("method", "Method", blocks)


def _facts(subject: Subject) -> Iterator[tuple[str, str]]:
    source, roles = subject.source, subject.fit.roles
    yield "Method", method_name(subject)
    if subject.latent is not None:
        yield "Estimation", _ESTIMATION[subject.latent.method]
    if source.study is not None:
        yield "Rows of data", f"{len(source.study):,}"
        if (weights := source.study.survey_weights) is not None and source.study.frequency is None:
            yield "Effective sample size", f"{effective_size(weights.sum(), weights @ weights):,.0f}"
    yield "Survey weights", "None" if roles.weights is None else str(roles.weights)
    if roles.frequency is not None:
        yield "Frequencies", str(roles.frequency)
    if hasattr(source, "seed"):
        yield "Random seed", str(source.seed)
    yield "Software", f"bayesseg {bayesseg.__version__}"


def _columns(findings: Findings) -> Iterator[Row]:
    subject, latent = findings.subject, findings.subject.latent
    uses = dict.fromkeys(subject.fit.columns, "Basis")
    if latent is not None:
        uses |= dict.fromkeys(fitted_mixture(latent).prior_columns, "Covariate")
        for family in latent.model.families:
            uses |= dict.fromkeys(family.person_columns, f"Basis ({type(family).__name__})")
    if isinstance(subject.source, ChaidFit):
        uses[subject.source.model.target] = "Target"
    for line in () if findings.portrait is None else findings.portrait.lines:
        uses.setdefault(line.variable, "Profile")
    for each in subject.fit.variables:
        uses.setdefault(each.name, f"Left out ({each.type})")
    for name, use in uses.items():
        yield Row(str(name), [Cell(use), Cell(subject.question(name))])


def _statements(fit: Segmentation) -> Iterator[str]:
    """Python that makes `fit` from ``data``, and ``tasks`` if it has any."""
    if isinstance(fit, Merged):
        yield from _statements(fit.source)
        joined = [
            fit.source.names[s] for s in np.flatnonzero(fit.joining[:, fit.joining.sum(axis=0).argmax()])
        ]
        yield f"fit = fit.merge({_literal(joined)})"
        before = fit.source.merge(joined).names
    else:
        yield f"model = {_specification(vars(fit)['model'])}"
        yield f"fit = model.fit({', '.join(_arguments(fit))})"
        before = tuple(range(1, fit.k + 1))
    if renamed := {old: new for old, new in zip(before, fit.names, strict=True) if old != new}:
        yield f"fit = fit.rename({_literal(renamed)})"


def _arguments(fit: Any) -> Iterator[str]:
    if fit.study is None or fit.study.given:
        yield "data"
    if fit.task_columns:
        yield "tasks=tasks"
    if not isinstance(fit, ChaidFit):
        yield f"k={fit.k}"
    if (method := getattr(fit, "method", "em")) in ("vi", "advi", "nuts"):
        posterior = fitted_mixture(fit).posterior()
        chains = posterior.chains
        yield f"method={method!r}, draws={len(posterior) // chains}" + f", chains={chains}" * (
            method == "nuts"
        )
    for name in ("starts", "seed"):
        if (value := getattr(fit, name, None)) is not None:
            yield f"{name}={value}"


def _specification(model: Any) -> str:
    lines = []
    for name, value in _options(model):
        if isinstance(value, tuple) and any(isinstance(item, Family) for item in value):
            lines += [f"    {name}=[", *(f"        {_literal(item)}," for item in value), "    ],"]
        else:
            lines.append(f"    {name}={_literal(list(value) if isinstance(value, tuple) else value)},")
    return "\n".join([f"bs.{type(model).__name__}(", *lines, ")"])


def _options(specification: Any) -> Iterator[tuple[str, Any]]:
    """Those that are not at their default."""
    for field in sorted(fields(specification), key=lambda field: bool(field.kw_only)):
        if field.init and (value := getattr(specification, field.name)) != field.default:
            yield field.name, value


def _literal(value: Any) -> str:
    if is_dataclass(value):
        options = ((name, list(own) if isinstance(own, tuple) else own) for name, own in _options(value))
        return f"bs.{type(value).__name__}({', '.join(f'{name}={_literal(own)}' for name, own in options)})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_literal(key)}: {_literal(own)}" for key, own in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(_literal, value))}{',' * (len(value) == 1)})"
    return repr(value.item() if isinstance(value, np.generic) else value)
