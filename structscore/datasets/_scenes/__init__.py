"""The generator of swap scenes: what stands where, and how it is rendered."""
