"""What a user loses from one release to the next: the topics, the catalogue's entries, and the known releases."""
