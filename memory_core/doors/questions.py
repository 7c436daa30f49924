"""The service's questions that the user has yet to answer. Standard library only.

Every service numbers its requests from the start. So the client gets ids that are never used again, lest the answer
to a service that has gone be taken for the answer to another question.
"""

from itertools import count

from memory_core.doors.replies import Message

CANCELLED = "notifications/cancelled"
_PREFIX = "memcore-question-"


class Questions:
    def __init__(self) -> None:
        self._open: dict[str, object] = {}
        """The service's id for each of ours."""
        self._numbers = count(1)

    def __bool__(self) -> bool:
        return bool(self._open)

    def to_client(self, message: Message) -> Message | None:
        """The message under our id, if it asks a question or takes one back."""
        if message.get("method") == "elicitation/create":
            self._open[ours := f"{_PREFIX}{next(self._numbers)}"] = message["id"]
            return message | {"id": ours}
        for ours, theirs in self._open.items() if message.get("method") == CANCELLED else ():
            if theirs == message["params"].get("requestId"):
                return self._withdraw(ours)
        return None

    def to_service(self, message: Message) -> Message | None:
        """The message under the service's id, if it answers an open question."""
        if "method" not in message and message.get("id") in self._open:
            return message | {"id": self._open.pop(message["id"])}
        return None

    def withdraw_all(self) -> list[Message]:
        """What tells the client to close their forms."""
        return [self._withdraw(ours) for ours in list(self._open)]

    def _withdraw(self, ours: str) -> Message:
        del self._open[ours]
        return {"method": CANCELLED, "params": {"requestId": ours}}
