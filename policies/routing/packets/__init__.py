"""The packet simulator, and routers that decide hop by hop."""
