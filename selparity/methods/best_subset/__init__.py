"""Best-subset selection."""
