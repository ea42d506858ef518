"""Fits without their data: saved models and pickles."""
