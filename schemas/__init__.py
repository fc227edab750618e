"""What goes over the wire: events, decisions and the topics that carry them."""
