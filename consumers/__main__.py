"""`python -m consumers` is the `schedbus` command."""

from consumers.cli.main import main

main()
