"""Alerts on their way to a webhook."""

import http.client
import json
import threading
import urllib.error
import urllib.request

from evenhand.errors import plural
from evenhand.govern.withholding.applying import part_without_small_groups
from evenhand.monitor.chat import chat_text
from evenhand.monitor.store import Event
from evenhand.monitor.store_opening import open_store
from evenhand.output import PathLike

TIMEOUT = 10.0


class _NoRedirect(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object) -> None:
        """A redirected POST would arrive without its body, at an address that the user did not name."""


def _post(address: str, event_id: int, event: Event) -> str | None:
    """Why a delivery failed, or None."""
    message = {"id": event_id, "text": chat_text(event), "exit_status": event.exit_status, **event.to_dict()}
    body = json.dumps(message).encode()
    failure: str | None = "timed out"

    def send() -> None:
        nonlocal failure
        try:
            request = urllib.request.Request(address, body, {"Content-Type": "application/json"})
            urllib.request.build_opener(_NoRedirect).open(request, timeout=TIMEOUT).close()
            failure = None
        except urllib.error.HTTPError as error:
            failure = f"status {error.code}"
        except (OSError, ValueError, http.client.HTTPException) as error:
            # Only the type is told, as the message may hold the address.
            failure = type(getattr(error, "reason", error)).__name__

    # The socket's time-out is for each read, so a server that drips its answer needs one on the whole as well.
    sender = threading.Thread(target=send, daemon=True)
    sender.start()
    sender.join(TIMEOUT)
    return failure


def deliver(location: PathLike, address: str, withhold_under: int | None = None) -> tuple[int, str | None]:
    """Send a store's waiting events in order, at least once each. Returns how many are left, and why."""
    with open_store(location) as store:
        waiting = store.waiting_events()
    for sent, (event_id, event) in enumerate(waiting.items()):
        failure = _post(address, event_id, part_without_small_groups(event, withhold_under))
        if failure:
            left = len(waiting) - sent
            return left, f"The webhook failed ({failure}). {plural(left, 'event')} will be tried again on the next run."
        with open_store(location) as store:
            store.remove_event(event_id)
    return 0, None
