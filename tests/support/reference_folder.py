"""Where the reference data is. ``benchmarks/reference_manifest.toml`` lists its files and their sources."""

import os
from pathlib import Path

# By default it lies beside the repository.
FOLDER = Path(os.environ.get("BAYESSEG_REFERENCE", Path(__file__).parents[3] / "shared" / "reference"))
