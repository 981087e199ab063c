"""Starting or joining Ray, sizing workers, and bringing models and files to them."""

import os

# Once a process has used gRPC, its fork handlers can abort the programs that the next Ray starts.
# They are for children that go on using gRPC, which those do not.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
