"""The process that `dumbbell.measure` starts inside new namespaces."""

import pickle
import sys

from benchmarks.congestion.dumbbell import measure_here

pickle.dump(measure_here(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
