"""The workloads that write: from GPU arrays to bytes on the host."""
