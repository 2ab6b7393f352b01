"""The manifest of the reference data lists the files in use, with their checksums and sources."""

import ast
import hashlib
import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
MANIFEST = tomllib.loads((ROOT / "benchmarks" / "reference_manifest.toml").read_text("utf-8"))


def quoted_words(source):
    """The words in a Python file's strings, among them the names of files and of folders."""
    nodes = ast.walk(ast.parse(source.read_text("utf-8")))
    strings = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    return set(re.findall(r"[\w.-]+", " ".join(strings)))


def test_every_entry_says_what_it_is_and_where_it_comes_from():
    assert [name for name, entry in MANIFEST.items() if not {"data", "source", "sha256"} <= set(entry)] == []


def test_the_files_have_the_listed_checksums(reference):
    found = {name: hashlib.sha256((reference / name).read_bytes()).hexdigest() for name in MANIFEST}
    assert found == {name: entry["sha256"] for name, entry in MANIFEST.items()}


def test_the_listed_files_are_those_in_use(reference):
    files = [path.relative_to(reference) for path in reference.rglob("*.*") if path.name != "README.md"]
    # The reader's tests take every CSV file at the top. Any other is in use if one module spells out its path.
    in_use = {file for file in files if file.suffix == ".csv" and len(file.parts) == 1}
    for source in [*ROOT.glob("tests/**/*.py"), *ROOT.glob("benchmarks/*.py")]:
        words = quoted_words(source)
        in_use |= {file for file in files if set(file.parts) <= words}
    assert {file.as_posix() for file in in_use} == set(MANIFEST)
