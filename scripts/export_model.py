#!/usr/bin/env python3
"""`python -m ddpbench.export`, for a checkout or an installation without the Python package."""

import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE / "python" if (HERE / "python").is_dir() else HERE.parent / "python"))

from ddpbench.export import ExportError, export_model  # noqa: E402
from ddpbench.export.command import main  # noqa: E402

__all__ = ["ExportError", "export_model"]

if __name__ == "__main__":
    sys.exit(main())
