"""Networks, their weight files and the runtime that executes them."""
