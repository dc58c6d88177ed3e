"""From whatever a user brings to clean, transcribed clips."""
