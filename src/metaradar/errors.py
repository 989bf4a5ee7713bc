"""The error raised for anything a user can put right."""


class InputError(ValueError):
    """A bad file, array or setting. The message is one line that names the cause."""
