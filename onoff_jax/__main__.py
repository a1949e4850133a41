"""`python -m onoff_jax` is the `onoff` command."""

from onoff_jax.cli.app import main

main()
