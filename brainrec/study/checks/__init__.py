"""What a reviewer asks after the headline."""
