"""The shapes of cluster on which `bench` measures managers."""
