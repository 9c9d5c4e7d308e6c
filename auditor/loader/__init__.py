"""What a loader would do on opening a library, worked out from its tables. Nothing is loaded or run.

`walk` follows the imports of libraries, and `binding` those of symbols. Both serve a machine, in doctor, and a package.
"""
