"""The inside of a run's private namespaces. `launch.Emulation` starts it."""

import json
import sys
from pathlib import Path

from emulation.sandbox import main

main(Path(sys.argv[1]), **json.loads(sys.argv[2]))
