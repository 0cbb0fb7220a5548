"""Training of the papers' networks, in one process or in several under `torchrun`."""
