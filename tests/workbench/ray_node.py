"""One Ray node on loopback: `ray_node.py FOLDER [HEAD]`. It runs until its input is closed.

`ray start` will not do. Even with usage reporting and the dashboard off, its head starts an API
server that asks three clouds' metadata services where it is.
"""

import os
import sys

os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}

from ray._private.node import Node
from ray._private.parameter import RayParams


class NodeWithoutApiServer(Node):
    def start_api_server(self, **_):
        self._webui_url = ""


if __name__ == "__main__":
    assert hasattr(Node, "start_api_server"), "Ray has changed: find what starts its API server"
    head = sys.argv[2] if sys.argv[2:] else None
    settings = RayParams(
        gcs_address=head,
        temp_dir=None if head else sys.argv[1],
        node_ip_address="127.0.0.1",
        num_cpus=1,
        num_gpus=0,
        resources={"TPU": 0},
        object_store_memory=100 << 20,
        include_dashboard=False,
        include_log_monitor=False,
        no_monitor=True,
        min_worker_port=0,
        max_worker_port=0,
        node_manager_port=0,
        dashboard_agent_listen_port=0,
    )
    node = NodeWithoutApiServer(settings, head=not head)
    print(node.gcs_address, node.all_processes["raylet"][0].process.pid, flush=True)
    sys.stdin.read()
    node.kill_all_processes(check_alive=False, allow_graceful=False, wait=True)
