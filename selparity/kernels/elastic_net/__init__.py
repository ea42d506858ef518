"""The Gaussian elastic net, solved exactly on standardised data."""
