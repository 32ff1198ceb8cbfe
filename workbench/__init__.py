"""What users call: the Python API, the command line, and the pages."""
