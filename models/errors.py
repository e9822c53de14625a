"""The error that every layer raises for something that the user can put right."""


class UserError(Exception):
    """Its message is one line that names the cause and the remedy, and is shown as it stands."""

    def __init__(self, message: str, option: str = "") -> None:
        """`option` carries out the remedy on the command line. Pages leave it out."""
        super().__init__(message)
        self.option = option

    @property
    def with_option(self) -> str:
        return f"{str(self).removesuffix('.')} with {self.option}." if self.option else str(self)


class DamagedError(UserError):
    """A stored file is there, but does not hold what was written to it."""
