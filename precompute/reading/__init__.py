"""The models that read prose: each says where a passage gives its answers."""
