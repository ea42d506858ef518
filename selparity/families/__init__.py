"""The built-in families: one module each, registered under `selparity.families`."""
