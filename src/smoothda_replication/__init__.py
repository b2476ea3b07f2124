"""The replication of the three works: its studies and the pipeline that runs them."""
