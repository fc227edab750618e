"""Answers in English, made only of what the analysis found."""
