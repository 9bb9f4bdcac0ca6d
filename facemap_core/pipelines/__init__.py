"""One function per user task: the only place where features meet."""
