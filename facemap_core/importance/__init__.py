"""Where people look, and what they can see."""
