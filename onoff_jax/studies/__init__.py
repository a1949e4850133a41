"""Simulated surveys, exact error rates, planning, hypothesis tests and populations."""
