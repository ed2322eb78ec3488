"""Speed, memory and accuracy beside the peers. Run each with `python -m benchmarks.NAME`."""
