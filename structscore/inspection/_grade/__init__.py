"""Comparing captioners or image generators by a verifier's verdicts."""
