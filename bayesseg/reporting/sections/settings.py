"""What it takes to get the same segments again."""

from collections.abc import Iterator

import numpy as np

import bayesseg
from bayesseg.base.arrays import Name
from bayesseg.base.wording import counted
from bayesseg.clustering.chaid.fit import ChaidFit
from bayesseg.clustering.combined import CombinedFit
from bayesseg.clustering.ensemble import EnsembleFit
from bayesseg.clustering.hierarchical import HierarchicalFit
from bayesseg.clustering.kcentroids import KCentroidsFit
from bayesseg.latent_class.fit import LatentClassFit, fitted_mixture
from bayesseg.reporting.document import Block, Cell, Code, ColumnHead, ReportRow, ReportTable, Section
from bayesseg.reporting.findings import ReportFindings
from bayesseg.reporting.subject import ModelFit, Subject
from bayesseg.results.code import literal, long_call
from bayesseg.results.segmentation import Merged, Segmentation
from bayesseg.stats.weighted import effective_size

_METHODS: dict[type[Segmentation], str] = {
    LatentClassFit: "Latent-class analysis",
    KCentroidsFit: "K-centroids clustering",
    HierarchicalFit: "Hierarchical clustering",
    EnsembleFit: "Ensemble clustering",
    ChaidFit: "CHAID tree",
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
    return _METHODS.get(type(subject.source), "Segmentation")


def settings(findings: ReportFindings) -> Section:
    subject = findings.subject
    rows = [ReportRow(name, [Cell(value)]) for name, value in _facts(subject)]
    blocks: list[Block] = [ReportTable("Settings", "Setting", [ColumnHead("Value")], rows, sheet="Settings")]
    if uses := _uses(findings):
        rows = [ReportRow(str(name), [Cell(use), Cell(subject.question(name))]) for name, use in uses.items()]
        columns = [ColumnHead("Use"), ColumnHead("Question")]
        blocks.append(ReportTable("Columns", "Column", columns, rows, sheet="Columns", folded=True))
    if isinstance(subject.source, ModelFit):
        code = "\n".join(["import bayesseg as bs", "", *_statements(subject.fit, subject.source)])
        blocks.append(Code("To get these segments again from the same data", code, "Code"))
    return Section("method", "Method", blocks)


def _facts(subject: Subject) -> Iterator[tuple[str, str]]:
    roles = subject.fit.roles
    study = subject.source.study
    yield "Method", method_name(subject)
    if subject.latent is not None:
        yield "Estimation", _ESTIMATION[subject.latent.method]
    if study is not None:
        yield "Rows of data", f"{len(study):,}"
        weights = study.survey_weights
        if weights is not None and study.frequency is None:
            yield "Effective sample size", f"{effective_size(weights.sum(), weights @ weights):,.0f}"
    yield "Survey weights", str(roles.weights)
    if roles.frequency is not None:
        yield "Frequencies", str(roles.frequency)
    if isinstance(subject.source, ModelFit):
        yield "Random seed", str(subject.source.seed)
    yield "Software", f"bayesseg {bayesseg.__version__}"


def _uses(findings: ReportFindings) -> dict[Name, str]:
    """What each column was used for."""
    subject = findings.subject
    uses = dict.fromkeys(subject.fit.columns, "Basis") | dict.fromkeys(subject.covariates, "Covariate")
    if subject.latent is not None:
        for family in subject.latent.model.families:
            uses |= dict.fromkeys(family.person_columns, f"Basis ({type(family).__name__})")
    if subject.target is not None:
        uses[subject.target] = "Target"
    if findings.portrait is not None:
        for line in findings.portrait.lines:
            uses.setdefault(line.variable, "Profile")
    for variable in subject.fit.variables:
        uses.setdefault(variable.name, f"Left out ({variable.type})")
    return uses


def _statements(fit: Segmentation, source: ModelFit) -> Iterator[str]:
    """Python that makes `fit` from ``data``, and ``tasks`` if it has any. `source` is `fit` before any merging."""
    if isinstance(fit, Merged):
        yield from _statements(fit.source, source)
        merged = fit.joining.sum(axis=0).argmax()
        joined = [fit.source.names[s] for s in np.flatnonzero(fit.joining[:, merged])]
        yield f"fit = fit.merge({literal(joined)})"
        names = fit.source.merge(joined).names
    else:
        yield f"model = {long_call(source.model)}"
        yield f"fit = model.fit({', '.join(_fit_arguments(source))})"
        names = tuple(range(1, fit.k + 1))
    if renamed := {old: new for old, new in zip(names, fit.names, strict=True) if old != new}:
        yield f"fit = fit.rename({literal(renamed)})"


def _fit_arguments(fit: ModelFit) -> Iterator[str]:
    if fit.study is None or fit.study.given:
        yield "data"
    if fit.task_columns:
        yield "tasks=tasks"
    if not isinstance(fit, ChaidFit):
        yield f"k={fit.k}"
        if isinstance(fit, LatentClassFit):
            yield from _sampler_arguments(fit)
        if fit.starts is not None:
            yield f"starts={fit.starts}"
    yield f"seed={fit.seed}"


def _sampler_arguments(fit: LatentClassFit) -> Iterator[str]:
    if fit.method in ("vi", "advi", "nuts"):
        posterior = fitted_mixture(fit).posterior()
        yield f"method={fit.method!r}"
        yield f"draws={len(posterior) // posterior.chains}"
        if fit.method == "nuts":
            yield f"chains={posterior.chains}"
