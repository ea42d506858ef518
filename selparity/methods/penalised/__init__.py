"""Path solvers, and the types that penalties and tuners share."""
