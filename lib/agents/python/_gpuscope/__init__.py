"""The agent that `gpuscope run` attaches to Python processes. It speaks the protocol of docs/agents.md."""
