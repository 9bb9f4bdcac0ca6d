"""One module per task, found by itself. See docs/development-addon.md."""
