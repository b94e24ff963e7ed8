"""Starting a Ray that keeps to this machine."""

import os
from unittest.mock import patch

import ray
from ray._private import ray_constants
from ray._private.node import Node


def start_local_ray() -> None:
    """Ray has no setting for this, so each way out is closed by itself. A test traces every address that is used."""
    # Otherwise Ray swaps the loopback address for the one that reaches the internet, and listens on all interfaces.
    # The variable is for the processes that it starts, and the constant, which was read on import, for this one.
    os.environ[ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR] = "0"
    ray_constants.ENABLE_RAY_CLUSTER = False
    # Even with no dashboard and no usage statistics, the API server asks the cloud metadata addresses who the provider
    # is. Nothing here needs it. `patch` raises if a later Ray renames the method, so that cannot go unnoticed.
    with patch.object(Node, "start_api_server"):
        ray.init(
            "local",  # not whatever cluster last ran on this machine
            include_dashboard=False,
            resources={"TPU": 0},  # a TPU's type would be looked up at a metadata address too
            logging_level="ERROR",
            log_to_driver=False,
        )
