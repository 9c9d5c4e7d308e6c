"""Breaks real packages as a build pipeline can, and sets ort-audit's verdict beside the truth. See docs/evidence.md."""
