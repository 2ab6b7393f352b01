"""Running a typing tool's exports: its query in three databases, and its workbook in LibreOffice."""

import io
import os
import re
import shutil
import sqlite3
import subprocess
import tempfile
import zipfile
from contextlib import contextmanager
from pathlib import Path
from xml.sax.saxutils import escape

import pandas as pd
import pytest
from python_calamine import CalamineWorkbook
from xlsxwriter.utility import xl_rowcol_to_cell

needs_libreoffice = pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def in_sqlite(tool, answers, types=None, **options):
    """SQLite has no `types` to speak of."""
    database = sqlite3.connect(":memory:")
    names = ", ".join(map(quoted, answers.columns))
    database.execute(f"CREATE TABLE respondents ({names})")
    rows = answers.astype(object).where(answers.notna(), None).to_numpy().tolist()
    database.executemany(f"INSERT INTO respondents VALUES ({', '.join('?' * answers.shape[1])})", rows)
    return pd.read_sql(tool.to_sql(**options), database)


def in_duckdb(tool, answers, types=None, **options):
    database = pytest.importorskip("duckdb").connect()
    mixed = {name: "str" for name in answers if answers[name].dtype == object}
    database.register("answers", answers.astype(mixed))
    casts = [
        f"CAST({quoted(name)} AS {(types or {})[name]}) AS {quoted(name)}"
        if name in (types or {})
        else quoted(name)
        for name in answers
    ]
    database.execute(f"CREATE TABLE respondents AS SELECT {', '.join(casts)} FROM answers")
    return database.execute(tool.to_sql(**options)).df().sort_values("id", key=pd.to_numeric)


def recalculated(path, cells):
    """Every sheet's values, once `cells` are typed in (by sheet number, row and column) and LibreOffice has run."""

    def typed(match, own):
        value = own.get(match[2])
        if value is None or pd.isna(value):
            return match[0]
        if isinstance(value, str):
            return f'<c {match[1]} t="inlineStr"><is><t xml:space="preserve">{escape(value)}</t></is></c>'
        return f'<c {match[1]} t="{"b" if isinstance(value, bool) else "n"}"><v>{value * 1}</v></c>'

    filled = path.with_name("filled.xlsx")
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(filled, "w") as target:
        for name in source.namelist():
            own = {
                xl_rowcol_to_cell(*at): v for (n, *at), v in cells.items() if name.endswith(f"/sheet{n}.xml")
            }
            content = source.read(name).decode()
            target.writestr(
                name, re.sub(r'<c (r="(\w+)" s="\d+")/>', lambda m, own=own: typed(m, own), content)
            )
    profile = f"-env:UserInstallation={(path.parent / 'profile').as_uri()}"
    command = [
        "soffice",
        profile,
        "--headless",
        "--convert-to",
        "xlsx",
        "--outdir",
        path.parent / "out",
        filled,
    ]
    subprocess.run(command, check=True, capture_output=True, timeout=300)
    book = CalamineWorkbook.from_path(path.parent / "out" / filled.name)
    return {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
        for name in book.sheet_names
    }


@contextmanager
def postgres_server():
    """A server of its own, on a socket in a temporary folder. It gives a function such as `in_duckdb`."""
    found = [
        *map(Path, filter(None, [shutil.which("initdb")])),
        *Path("/usr/lib/postgresql").glob("*/bin/initdb"),
    ]
    if not found or os.name != "posix":
        pytest.skip("No PostgreSQL server is installed")
    programs = found[0].resolve().parent
    user = "nobody" if os.geteuid() == 0 else None  # it does not run as root
    environment = {"PATH": os.environ["PATH"], "PGCLIENTENCODING": "UTF8"}

    def call(program, *arguments, script=None):
        done = subprocess.run(
            [programs / program, *arguments],
            input=script,
            capture_output=True,
            encoding="utf-8",
            user=user,
            cwd=folder,
            env=environment,
            timeout=300,
            check=False,
        )
        assert not done.returncode, done.stderr
        return done.stdout

    def in_postgres(tool, answers, types=None, **options):
        usual = {"b": "BOOLEAN", "i": "BIGINT", "f": "DOUBLE PRECISION"}
        types = {name: usual.get(answers[name].dtype.kind, "TEXT") for name in answers} | (types or {})
        columns = ", ".join(f"{quoted(name)} {types[name]}" for name in answers)
        script = (
            f"CREATE TEMPORARY TABLE respondents ({columns});\nCOPY respondents FROM STDIN CSV;\n"
            f"{answers.to_csv(index=False, header=False)}\\.\n{tool.to_sql(**options)};"
        )
        client = ["-X", "-q", "--csv", "-v", "ON_ERROR_STOP=1", "-h", folder, "-U", "tester", "postgres"]
        return pd.read_csv(io.StringIO(call("psql", *client, script=script))).sort_values("id")

    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        call("initdb", "-D", "data", "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        call("pg_ctl", "-D", "data", "-l", "log", "-o", f"-k {folder} -c listen_addresses= -F", "-w", "start")
        try:
            yield in_postgres
        finally:
            call("pg_ctl", "-D", "data", "-m", "immediate", "-w", "stop")
