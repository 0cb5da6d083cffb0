"""The cameras that the agent can follow."""
