"""Statistical kernels on plain arrays. Nothing here knows of tables, segments' names or fits."""
