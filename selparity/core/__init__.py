"""Problems, fits, verdicts, errors and registries: plain values without I/O."""
