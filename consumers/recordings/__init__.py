"""Reading and merging files of events."""
