"""Keys that neither their shape nor their variable's name gives away. `mask` hides them."""

registered: set[str] = set()


def register_secret(value: str) -> None:
    """Treat this exact value as a key from now on, whichever variable holds it."""
    if value := value.strip():
        registered.add(value)
