"""Nodes as Linux routers, with a routing protocol in place of a controller."""
