"""Choice and MaxDiff files, read into a long table with one row for each alternative or item shown.

`reading` recognises the layout. Each of `long`, `cho`, `responses` (with `designs`) and `qualtrics` reads one
into a `TaskTable`.
"""
