"""What `chaos --standalone` adds: work for the controllers of workloads, volumes and policies, and its judges."""
