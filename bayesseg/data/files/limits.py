"""File sizes past which reading or writing is refused at once. `docs/files.md` lists them for users."""

# Our own limits, which lie far above real studies and keep a mistake from exhausting the memory.
FILE_BYTES = 8 * 2**30  # of a file read whole; chunks have no limit
CELLS = 2_000_000_000  # of a compressed file read whole, whose size says little
WORKBOOK_BYTES = 2 * 2**30  # unpacked
SHEET_CELLS = 100_000_000  # from the first used cell to the last, all of which the parser allocates
TASK_ROWS = 50_000_000  # that a design and its responses expand to

# The formats' own limits.
EXCEL_ROWS = 1_048_575  # below the row of names
EXCEL_COLUMNS = 16_384
EXCEL_CHARACTERS = 32_767
SPSS_TEXT_BYTES = 32_767
