"""Traces, trials, comparisons, evaluation and figures."""
