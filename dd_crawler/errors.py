"""The one error that is shown to users without a traceback."""


class UserError(Exception):
    """A problem that the user can mend. The message is one line: the cause, then the fix."""
