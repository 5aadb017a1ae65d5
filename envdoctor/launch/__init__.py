"""Works out which Python a command uses, starts the command, and watches it."""
