"""Forward, backward and stepwise searches."""
