"""Installing lorelog into an agent's settings, and taking it out again without a trace."""
