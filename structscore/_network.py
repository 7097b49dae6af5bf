"""Opening addresses with the system's certificates and proxies."""

from __future__ import annotations

import ssl
from urllib.request import BaseHandler, HTTPSHandler, OpenerDirector, build_opener

import truststore


def opener(*handlers: BaseHandler) -> OpenerDirector:
    """Return an opener that asks the system whom to trust. Some Pythons bring no certificates."""
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return build_opener(HTTPSHandler(context=context), *handlers)
