"""Reads Gemini CLI's chats, and installs lorelog into its settings."""
