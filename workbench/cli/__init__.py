"""The `skyslice` command: a thin layer over `workbench.api`."""
