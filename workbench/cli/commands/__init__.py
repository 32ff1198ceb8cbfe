"""Subcommands of `skyslice`. A module's `command` function takes the module's name."""
