"""How easily a detector is evaded by changed feature rows, what is proved, and hardening."""
