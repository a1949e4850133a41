"""The `onoff` command: arguments and printing."""
