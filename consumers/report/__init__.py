"""The report as one page that needs nothing else, and as a summary for a terminal."""
