"""What an export raises."""


class ExportError(Exception):
    """The model cannot be exported as it was given."""


def summary_of(error: Exception) -> str:
    """Another library's error, on one line."""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
