"""What the order of presentation allows."""
