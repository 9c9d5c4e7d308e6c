"""What a user would notice between two releases. See docs/diff.md."""
