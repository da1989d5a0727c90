"""What a company's network needs: its own certificate authority, and SOCKS proxies."""

import os
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import ssl

CERTIFICATE_FAILED = re.compile(r"CERTIFICATE_VERIFY_FAILED|CertVerificationError|ConnectorCertificateError")
CERTIFICATE_ADVICE = (
    "Add your company's certificate authority to the system's store, or name its PEM file in SSL_CERT_FILE."
)


def use_system_settings() -> None:
    """Makes every library trust the system's certificates. It affects the whole process, so only commands do it."""
    import truststore

    truststore.inject_into_ssl()
    for name, address in _proxies().items():
        os.environ[name] = re.sub(r"^socks://", "socks5://", address)  # GNOME's spelling, which httpx refuses


def trusting_the_system() -> "ssl.SSLContext":
    """A context for one client, which trusts the system's store besides the usual bundle."""
    import ssl

    import certifi
    import truststore

    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(os.environ.get("SSL_CERT_FILE") or certifi.where())
    return context


def has_socks_proxy() -> bool:
    return any(address.lower().startswith("socks") for address in _proxies().values())


def _proxies() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if re.fullmatch(r"(?i)(https?|all)_proxy", name)}
