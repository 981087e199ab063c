"""What a process tree has open on the network."""

import ipaddress
from contextlib import suppress

import psutil


def sockets(root=None):
    """Every internet socket of a process and its descendants."""
    root = psutil.Process(root)
    found = []
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            found += process.net_connections("inet")
    return found


def beyond_loopback(found):
    def is_loopback(host):
        address = ipaddress.ip_address(host)
        return (getattr(address, "ipv4_mapped", None) or address).is_loopback

    return [s for s in found if not all(is_loopback(end.ip) for end in (s.laddr, s.raddr) if end)]
