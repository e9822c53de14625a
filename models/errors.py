"""The error that every layer raises for something that the user can put right."""


class UserError(Exception):
    """Its message is one line that names the cause and the remedy, and is shown as it stands."""
