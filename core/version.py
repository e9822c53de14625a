"""The release, for the package and for reports."""

VERSION = "0.9.0"
