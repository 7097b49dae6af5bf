"""Comparing captioners or image generators by a verifier's verdicts."""

from .grades import Grades
from .run import grade

__all__ = ["Grades", "grade"]
