"""What every study needs: running its `jobs`, evaluating its `claims`, and building its `report`."""

from smoothda._utils.garbage import reduce_gc_frequency

# Each workflow step is a separate process, and imports this package first.
reduce_gc_frequency()
