"""Paths of the group lasso, MCP and SCAD by group descent (Breheny and Huang, 2015)."""
