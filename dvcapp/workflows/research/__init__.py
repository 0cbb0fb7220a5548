"""Workflows for studying models: traces, trials, comparisons, evaluation and figures."""
