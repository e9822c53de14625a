"""The dashboard's pages: layout and calls, no logic."""
