"""Chi-squared automatic interaction detection (Kass 1980)."""
