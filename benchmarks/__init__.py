"""Speed, memory and quality beside peers. Run `make bench`, or `python -m benchmarks NAME...`."""
