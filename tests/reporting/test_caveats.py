import ast
from pathlib import Path

import pytest

import bayesseg
from bayesseg.reporting.sections.overview import _GRAVE


@pytest.mark.parametrize("phrase", _GRAVE)
def test_each_caveat_still_matches_a_warning(phrase):
    """The report finds grave warnings by their wording, so rewording one must not silently drop its caveat."""
    sources = [path for path in Path(bayesseg.__file__).parent.rglob("*.py") if "reporting" not in path.parts]
    trees = [ast.parse(path.read_text()) for path in sources if phrase.split()[-1] in path.read_text()]
    assert any(
        isinstance(node, ast.Constant) and phrase in str(node.value) for t in trees for node in ast.walk(t)
    )
