"""The rules of docs/architecture.md that the import linter does not check."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import bayesseg as bs

ROOT = Path(__file__).parents[1]
TREES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text()
    )
    for path in (ROOT / "bayesseg").rglob("*.py")
}


def nodes(kind):
    return (
        (module, node) for module, tree in TREES.items() for node in ast.walk(tree) if isinstance(node, kind)
    )


def test_no_modules_import_each_other_even_for_their_types():
    imports = {module: set() for module in TREES}
    for module, node in nodes(ast.ImportFrom):
        for name in node.names:
            inner = f"{node.module}.{name.name}"
            imports[module] |= {inner if inner in TREES else node.module} & TREES.keys() - {module}
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("bayesseg.base.errors") < order.index("bayesseg.cli")


def test_one_class_name_is_one_class():
    counts = Counter(node.name.lstrip("_") for _, node in nodes(ast.ClassDef))
    assert [name for name, count in counts.items() if count > 1] == []


def test_no_code_outside_families_imports_a_family_or_its_part():
    concrete = {
        node.name
        for module, node in nodes(ast.ClassDef)
        if module.startswith("bayesseg.families") and any(keyword.arg == "kind" for keyword in node.keywords)
    }
    named = [
        (module, name.name)
        for module, node in nodes(ast.ImportFrom)
        for name in node.names
        if name.name in concrete and "families" in node.module and not module.startswith("bayesseg.families")
    ]
    assert len(concrete) > 20 and named == []


def _called(call):
    return getattr(call.func, "id", None) or getattr(call.func, "attr", None)


def test_every_notice_code_is_in_the_manual_and_no_other():
    calls = [node for _, node in nodes(ast.Call) if _called(node) in ("Notice", "note_answers")]
    codes = {call.args[0].value for call in calls if isinstance(call.args[0], ast.Constant)}
    listed = re.findall(
        r"^\| `(\w+)` \|", (ROOT / "docs/notices.md").read_text().partition("## Codes")[2], re.M
    )
    assert sorted(listed) == sorted({*codes, "saved_as_text"})


def test_a_fit_shows_only_documented_members():
    fit = bs.LatentClass(["channel", "brand"]).fit(bs.datasets.coffee(100), k=1)
    documented = " ".join(
        [(ROOT / "docs/api.md").read_text(), bs.LatentClassFit.__doc__, bs.Segmentation.__doc__]
    )
    words = set(re.findall(r"\w+", documented))
    assert [name for name in dir(fit) if not name.startswith("_") and name not in words] == []


def test_every_public_name_has_an_example():
    names = [name for name in bs.__all__ if callable(getattr(bs, name))]
    assert len(names) > 30
    assert [name for name in names if ">>>" not in (getattr(bs, name).__doc__ or "")] == []
