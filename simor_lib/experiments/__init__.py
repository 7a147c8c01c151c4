"""One module for each experiment: its `conditions`, and a `plan` that turns them into runs."""
