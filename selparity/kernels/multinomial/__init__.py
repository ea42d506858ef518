"""Elastic-net paths of multinomial models."""
