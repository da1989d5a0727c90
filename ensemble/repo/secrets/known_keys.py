"""The keys that settings point to. `mask` hides them whatever their format or their variable's name."""

registered: set[str] = set()


def register_secret(value: str) -> None:
    """Treat this exact value as a key from now on, whichever variable holds it."""
    if value := value.strip():
        registered.add(value)
