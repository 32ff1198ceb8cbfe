"""A live run's page, whose view the report shares."""
