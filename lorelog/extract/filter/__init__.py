"""The event filter: keeps what orchestrators type into an agent out of recall and extraction."""
