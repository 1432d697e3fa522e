"""GitHub Copilot: its CLI, and Copilot Chat in VS Code."""
