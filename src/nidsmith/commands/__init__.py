"""The public function behind each command, in a module of its name."""
