#!/usr/bin/env python3
"""Prints where a heap's memory piles up, each place with its path from a root.

Give it the address that `tallyheap serve` prints. It needs only the standard library.
"""

import argparse
import json
import signal
import sys
from http.client import HTTPException
from typing import Any, TypedDict
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

# An object only hands its memory on if one other retains more than this share of it.
HANDED_ON = 0.8
# A long list would take a request for each of its links.
MAX_DESCENT = 50
# How many steps are shown at each end of a long path.
ENDS = 4


class HeapObject(TypedDict):
    """The fields of an object that are used here."""

    id: int
    name: str
    retained_bytes: int


class Page(TypedDict):
    """A part of a list of objects."""

    total: int
    items: list[HeapObject]


def get(url: str) -> Any:
    """The JSON at `url`. The server is on this machine, so no proxy is asked."""
    with build_opener(ProxyHandler({})).open(url, timeout=120) as response:
        return json.load(response)


def page(url: str, limit: int, offset: int = 0) -> Page:
    """Up to `limit` items of the list at `url`."""
    found: Page = get(f"{url}?offset={offset}&limit={limit}")
    return found


def pile(api: str, holder: HeapObject) -> HeapObject:
    """Descends the dominators, past those that only hand their memory on."""
    for _ in range(MAX_DESCENT):
        below = page(f"{api}/objects/{holder['id']}/dominated", 1)["items"]
        most = HANDED_ON * holder["retained_bytes"]
        if not below or below[0]["retained_bytes"] <= most:
            break
        holder = below[0]
    return holder


def title(heap_object: HeapObject) -> str:
    """Its name, which the server has made safe to print, and its number."""
    return f"{heap_object['name']} #{heap_object['id']}"


def path(api: str, target: HeapObject) -> list[str]:
    """The steps from a root, without the middle of a long path."""
    url = f"{api}/objects/{target['id']}/path"
    first = page(url, 2 * ENDS)
    steps, total = list(map(title, first["items"])), first["total"]
    if total <= 2 * ENDS:
        return steps
    last = map(title, page(url, ENDS, total - ENDS)["items"])
    return [*steps[:ENDS], f"({total - 2 * ENDS} more)", *last]


def main() -> None:
    """Runs the command."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="like http://127.0.0.1:8080/")
    parser.add_argument("--top", type=int, default=5, help="how many to print (5)")
    arguments = parser.parse_args()
    api = arguments.url.rstrip("/") + "/api"
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        for top in page(f"{api}/undominated", arguments.top)["items"]:
            holder = pile(api, top)
            print(f"{title(holder)} retains {holder['retained_bytes']:,} bytes")
            print("   ", " -> ".join(path(api, holder)))
    except HTTPError as error:
        ours = error.headers.get_content_type() == "application/json"
        sys.exit(f"error: {json.load(error).get('error') if ours else error}")
    except (OSError, ValueError, HTTPException) as error:
        sys.exit(f"error: cannot use {arguments.url}: {error}")


if __name__ == "__main__":
    main()
