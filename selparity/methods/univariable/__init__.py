"""Screening of terms by their own p-values."""
