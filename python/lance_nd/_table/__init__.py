"""`Table`, and all that reads or changes one."""
