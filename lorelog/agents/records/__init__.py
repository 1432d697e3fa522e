"""The generic transcript, for conversations from anywhere else."""
