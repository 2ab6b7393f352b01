"""Choice and MaxDiff files, read into a long table with one row for each alternative or item shown.

`reading` recognises the layout. Each of `long`, `wide`, `cho`, `responses` (with `designs`), `qualtrics` and
`embedded` reads one into a `TaskTable`. Where names leave a doubt, `evidence` asks what the design explains.
"""
