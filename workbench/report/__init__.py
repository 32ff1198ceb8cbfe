"""What is made from finished runs' records: a page for each, comparisons, tables and figures."""
