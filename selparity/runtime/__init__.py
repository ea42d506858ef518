"""Services of the operating system: subprocesses, user code, the cache and file output."""
