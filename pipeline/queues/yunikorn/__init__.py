"""YuniKorn's queues.yaml."""
