"""What the other packages may use of ``edits``, beside its public names."""

from ._table import plain_name, subject_of

__all__ = ["plain_name", "subject_of"]
