"""`demur serve`."""

import os

from demur.paths import Paths


def serve() -> None:
    """Run the daemon in the foreground."""
    import logging

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or numpy keeps a thread for each core
    stamp = "" if "JOURNAL_STREAM" in os.environ else "%(asctime)s "
    logging.basicConfig(format=f"{stamp}%(levelname)s %(message)s")
    logging.getLogger("demur").setLevel(logging.INFO)

    from demur.daemon import server

    server.serve(Paths.from_environment())
