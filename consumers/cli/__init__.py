"""The schedbus command: one short module per subcommand."""
