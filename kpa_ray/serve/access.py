"""The API key, and who may listen without one."""

import hashlib
import hmac
import ipaddress
import os
import socket
from dataclasses import dataclass, field

from kpa_ray.errors import KpaError

KEY_VARIABLE = "KPA_RAY_API_KEY"


@dataclass(frozen=True)
class ApiKey:
    """Only a digest, because Serve stores the arguments of its deployments."""

    digest: bytes = field(repr=False)

    @classmethod
    def from_environment(cls) -> "ApiKey | None":
        key = os.fsencode(os.environ.get(KEY_VARIABLE, "")).strip()
        return cls(hashlib.sha256(key).digest()) if key else None

    def accepts(self, authorization: bytes) -> bool:
        scheme, _, offered = authorization.partition(b" ")
        is_right = hmac.compare_digest(hashlib.sha256(offered.strip()).digest(), self.digest)
        return is_right and scheme.lower() == b"bearer"


def check_exposure(host: str, key: ApiKey | None, allow_no_key: bool) -> None:
    if not (key or allow_no_key or _is_loopback(host)):
        raise KpaError(
            f"On {host or 'every interface'}, other machines can reach the service, and no API key "
            f"is set. Set {KEY_VARIABLE}, listen on 127.0.0.1, or pass --allow-no-key "
            "(in a Serve config, `allow_no_key: true` under `args`)."
        )


def _is_loopback(host: str) -> bool:
    try:
        found = socket.getaddrinfo(host, None)
    except (OSError, UnicodeError):
        return False
    return all(ipaddress.ip_address(address[0]).is_loopback for *_, address in found)
