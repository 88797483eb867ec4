"""From whatever a user passes as data to a frame in memory, or to a source of parts."""
