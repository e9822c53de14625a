"""Who a model learnt from or was tested on, kept so as to know them again without naming them."""

import hashlib
import secrets
from collections.abc import Iterable

from pydantic import BaseModel


class Roster(BaseModel, frozen=True):
    salt: str
    # Space-separated and sorted, so their order says nothing either.
    hashes: str

    @classmethod
    def of(cls, patients: Iterable[str]) -> "Roster":
        salt = secrets.token_hex(8)
        return cls(salt=salt, hashes=" ".join(sorted({_hash(salt, p) for p in patients})))

    def includes(self, patients: Iterable[str]) -> list[bool]:
        known = set(self.hashes.split())
        return [_hash(self.salt, patient) in known for patient in patients]

    def includes_any(self, marks: Iterable[str]) -> bool:
        # Hashes are of one length and hold no space, so a match is always a whole one.
        return any(_hash(self.salt, mark) in self.hashes for mark in marks)


def _hash(salt: str, patient: str) -> str:
    return hashlib.sha256(f"{salt}{patient}".encode()).hexdigest()[:12]
