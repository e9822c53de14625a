"""Who a model learnt from, kept so that validation can refuse them without naming them."""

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


def _hash(salt: str, patient: str) -> str:
    return hashlib.sha256(f"{salt}{patient}".encode()).hexdigest()[:12]
