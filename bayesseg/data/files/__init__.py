"""Reading and writing the files that survey analysts have.

`reading` chooses a reader by the extension. SPSS and Stata files (`labelled`) and Parquet files (`parquet`)
declare their columns. Text files (`delimited`) and sheets (`excel`) do not, so `text_tables` takes them
through three steps: `header` and `export_headers` find the column names, `body` leaves out the rows that are no
respondents, and `cells` gives each column its type.
`tasks` builds choice and MaxDiff tables on top of that.
"""

from bayesseg.data.files.reading import read, read_chunks
from bayesseg.data.files.tasks.reading import read_tasks
from bayesseg.data.files.writing import write, write_chunks

__all__ = ["read", "read_chunks", "read_tasks", "write", "write_chunks"]
