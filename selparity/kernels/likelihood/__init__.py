"""Binomial, Poisson and Cox models: their likelihoods, and fits with and without a penalty."""
