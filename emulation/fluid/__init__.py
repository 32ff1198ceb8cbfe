"""The fluid engine, or twin: a model of the live network under the same controller core."""
