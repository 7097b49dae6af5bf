"""What the other packages may use of ``inspection``, beside its public names."""

from ._audit.findings import findings, summary_table

__all__ = ["findings", "summary_table"]
