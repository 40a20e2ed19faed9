"""The measurements of ``speed.py``."""
