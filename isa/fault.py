"""The one exception for a kernel that breaks a rule of the hardware."""


class Fault(Exception):
    """A broken rule. The runtime adds the core and the source line, and raises it as a `KernelError`.

    `code` is a diagnostic code. `message` states the rule, the values and the mend.
    """

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"
