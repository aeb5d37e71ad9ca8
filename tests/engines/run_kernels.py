"""run_kernels.py LIBRARY THREADS: searches cases.pickle, in any Python with numpy and no torch."""

import pickle
import sys
from pathlib import Path

from nmt_cli.engines.native import memory
from nmt_cli.engines.native.engine import NativeEngine
from nmt_cli.native import library
from nmt_cli.search.scheduler import Scheduler

memory._BLOCK_BYTES = 0  # Each array is then an allocation of its own, whose ends a sanitizer sees.
kernels, cases = (
    library.Library(Path(sys.argv[1]).resolve()),
    pickle.loads(Path("cases.pickle").read_bytes()),
)
for loaded, precision, requests, pairs, forced in cases:
    engine = NativeEngine(loaded, precision, kernels, int(sys.argv[2]))
    queue = Scheduler(engine)
    queue.run(requests)
    forced += queue.force(pairs, attention=True)
Path("cases.pickle").write_bytes(pickle.dumps(cases))
print(kernels.best_level())
