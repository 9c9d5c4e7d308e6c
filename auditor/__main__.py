"""Where the command starts. It sets the process up for a quick start before anything else is imported."""

import gc
import os
import sys


def run() -> None:
    # Imports make some 100,000 objects that all stay. Searching them for garbage after every 700 is wasted work.
    gc.set_threshold(150_000)
    # Between its chunks, a thread that inflates would otherwise wait 5 ms for one that parses.
    sys.setswitchinterval(0.0005)
    # pydantic would search every installed distribution for plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    from auditor.cli import main

    main()


if __name__ == "__main__":
    run()
