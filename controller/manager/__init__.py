"""The parts of `ryu-manager`, which `controller/launcher.py` puts together."""
