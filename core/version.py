"""The release, for the package and for reports."""

VERSION = "0.7.0"
