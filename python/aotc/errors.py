"""What the package raises and warns of."""


class Error(Exception):
    """The base of the exceptions below."""


class CompileError(Error):
    """aotc refused the model or a flag, or the C compiler failed. The text is theirs."""


class InputError(Error, ValueError):
    """A call has a wrong name, type or shape."""


class RunError(Error, RuntimeError):
    """The generated code returned a status other than NET_OK."""

    def __init__(self, text: str, status: int) -> None:
        super().__init__(text, status)
        self.status = status

    def __str__(self) -> str:
        return str(self.args[0])


class Note(UserWarning):
    """A note from the compiler, such as a size that it had to choose."""
