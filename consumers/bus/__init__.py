"""One small interface to a log of topics, on Kafka or in process."""
