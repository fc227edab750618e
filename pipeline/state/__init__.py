"""What a cluster's engine remembers."""
