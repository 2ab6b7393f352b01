"""Opening saved files, of this format or an earlier one."""
