"""What a user would notice between two releases. See docs/comparing.md."""
