"""From files to checked tables: who the respondents are, and the values in each column."""
