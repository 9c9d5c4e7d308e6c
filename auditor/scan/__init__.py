"""Recent releases, kept in step with GitHub issues. docs/scan.md describes the behaviour and the stored formats."""
