"""The controller's HTTP API. `service.Api` runs it, and `routes` has its endpoints."""
