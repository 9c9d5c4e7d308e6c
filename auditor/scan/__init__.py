"""Recent releases, kept in step with GitHub issues. docs/scan.md describes the behaviour and the stored formats.

The words that the scan uses:

- A *sighting* is one subject of one finding in one release, such as "no code for sm_90 in 1.29.0 on win-x64".
- A *strand* is the same sighting in an unbroken run of releases. Strands that one release brought make one issue.
- Its *onset* is where the run begins: after the last good release, and no later than the first bad one.
- A fault counts as gone only if an audit has looked where it was. A *witness* is a short hash that names such a place:
  a channel, a package on a platform, or a file. Each audit offers the witnesses of what it read. An issue keeps those
  that another audit of the same release must offer, and, as its *proofs*, those that a later release must offer.
"""
