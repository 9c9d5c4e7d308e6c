"""Zips, tarballs and folders, each read as a row of members. Nothing here knows what a package is."""
