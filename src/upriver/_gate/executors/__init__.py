"""Where a batch of files is checked: in this process, in a pool of processes, or on Dask."""
