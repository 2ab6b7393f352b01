"""From files and tables to checked, encoded arrays."""
