"""Everything that does I/O: commands, files and Kafka."""
