"""The long-running on-board agent."""
