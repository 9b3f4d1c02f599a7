"""One module for each command. Each imports the mathematics only when it runs."""
