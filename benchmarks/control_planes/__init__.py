"""Our controller beside OSPF, on the same links, dates and faults."""
