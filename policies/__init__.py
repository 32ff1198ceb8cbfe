"""Control policies: each paper's method, a stronger one, and baselines."""

import skyslice.environments  # noqa: F401
