"""The errors that wassprop raises on purpose."""


class WasspropError(ValueError):
    """Something that the user can put right: the cause, and where there is one, the remedy."""

    def __init__(self, cause: str, hint: str = "") -> None:
        super().__init__(f"{cause}\n{hint}" if hint else cause)
