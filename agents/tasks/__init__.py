"""Work that nobody is waiting for: tasks, pulse, reflect, and what they have to tell."""
