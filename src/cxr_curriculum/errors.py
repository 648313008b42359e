"""The one exception that is shown to users without a traceback."""


class UserError(Exception):
    """A mistake that the user can put right. The message names the file, the cause and the remedy."""
