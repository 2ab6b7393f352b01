"""File sizes past which reading or writing is refused at once. `docs/files.md` lists them for users."""

FILE_BYTES = 8 * 2**30  # of a file read whole; chunks have no limit
CELLS = 2_000_000_000  # of a compressed file read whole, whose size says little
WORKBOOK_BYTES = 2 * 2**30  # unpacked
SHEET_CELLS = 100_000_000  # from the first used cell to the last, all of which the parser allocates
TASK_ROWS = 50_000_000
EXCEL_ROWS = 1_048_575
EXCEL_COLUMNS = 16_384
EXCEL_CHARACTERS = 32_767
SPSS_TEXT_BYTES = 32_767
