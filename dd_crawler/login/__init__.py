"""Finding login forms, logging in and keeping the session."""
