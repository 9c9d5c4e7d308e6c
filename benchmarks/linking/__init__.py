"""Compares ort-audit's verdict on imports with that of real loaders."""
