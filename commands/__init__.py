"""The erlens subcommands: parse, call core, print."""
