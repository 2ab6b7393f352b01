"""Reading and writing the files that survey analysts have."""

from bayesseg.data.files.reading import read, read_chunks
from bayesseg.data.files.task_files import read_tasks
from bayesseg.data.files.writing import write, write_chunks

__all__ = ["read", "read_chunks", "read_tasks", "write", "write_chunks"]
