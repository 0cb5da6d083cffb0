"""What the station has not yet acknowledged, kept through lost links, power cuts and a full disk."""

import json
import os
import shutil
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

from edge_agent.delivery.store import Store
from sweep_core.files import move_over
from sweep_core.records.base import random_id
from sweep_core.records.delivery import Keyframe
from sweep_core.records.footprint import Footprint
from sweep_core.records.sighting import Picture, PictureKind, Sighting
from sweep_core.records.status import AgentStatus

Kind = Literal["sighting", "thumbnail", "crop", "context", "footprint", "keyframe"]
Order = Literal["best", "oldest", "newest"]
Payload = Sighting | Picture | Footprint | Keyframe

FILE_NAME = "outbox.sqlite"
MAX_HELD_BYTES = 64 * 2**20
_ITEM_COLUMNS = "kind, id, revision, incident_id, size, radioed"
_ORDERS = {"best": "score DESC, serial", "oldest": "serial", "newest": "serial DESC"}
_EXPENDABLE: dict[Kind, tuple[str, str]] = {
    "keyframe": ("keyframes", "serial"),
    "context": ("context pictures", "score, serial DESC"),
    "footprint": ("footprints", "serial"),
}
"""What gives way when room is short, in order: its name, and which of its kind go first."""


@dataclass(frozen=True)
class Item:
    """One revision of something in the outbox."""

    kind: Kind
    id: str
    revision: int
    incident_id: str | None = field(compare=False)
    size: int = field(compare=False)
    radioed: int = field(compare=False)
    """The revision that the station has in abridged form, or 0."""


@dataclass(frozen=True)
class Backlog:
    sightings: int = 0
    pictures: int = 0
    footprints: int = 0
    keyframes: int = 0
    size_bytes: int = field(default=0, compare=False)
    sightings_unreported: int = 0
    """Those of which the station has acknowledged nothing, not even the position over the radio."""

    def __bool__(self) -> bool:
        return bool(self.sightings or self.pictures or self.footprints or self.keyframes)

    def __str__(self) -> str:
        counts = {
            "sighting": self.sightings,
            "picture": self.pictures,
            "footprint": self.footprints,
            "keyframe": self.keyframes,
        }
        return ", ".join(f"{n} {name}{'s' * (n > 1)}" for name, n in counts.items() if n) or "nothing"


def urgency(sighting: Sighting) -> float:
    """People go before movements and clues, whose scores are on other scales."""
    return sighting.score + (sighting.kind == "person")


def keyframe_folder(outbox_path: Path) -> Path:
    """Keyframes are files, since deleting one needs no room and writing one holds up no sighting."""
    return outbox_path.with_name(f"{outbox_path.name}-keyframes")


class Outbox:
    """Safe to share between threads. `incident_id` stands until the station names another.

    A copy reads the keyframes of the outbox that it was `copied_from`, and never deletes them.
    """

    def __init__(
        self,
        path: Path,
        *,
        incident_id: str | None = None,
        max_bytes: int = 8 * 2**30,
        reserve_bytes: int = 256 * 2**20,
        copied_from: Path | None = None,
    ) -> None:
        self.path = path
        self._max_bytes, self._reserve_bytes = max_bytes, reserve_bytes
        self._keyframes = keyframe_folder(copied_from or path)
        self._is_copy = copied_from is not None
        self._changed = threading.Condition()
        self._changes = 0
        self._watchers: list[Callable[[Sequence[Sighting]], None]] = []
        self._status: AgentStatus | None = None
        self._dropped: Counter[Kind] = Counter()
        self._unreadable: set[Item] = set()
        path.parent.mkdir(parents=True, exist_ok=True)
        self._store = Store(path)
        if copied_from:
            self._store.check_whole_file()
        self._serial = max(
            self._store.select("max(serial)", "WHERE kind = ?", kind)[0][0] or 0 for kind in get_args(Kind)
        )
        self._keyframe_bytes = self._match_keyframe_files()
        self._configured_incident_id = self._incident_id = incident_id
        if row := self._store.row("setting", "incident"):
            remembered = json.loads(row["record"])
            if remembered["configured"] == incident_id:  # Otherwise the config is the newer word.
                self._incident_id = remembered["assigned"]

    def __enter__(self) -> "Outbox":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._changed:
            self._store.close()

    def add(
        self,
        sightings: Iterable[Sighting] = (),
        pictures: Iterable[Picture] = (),
        footprints: Iterable[Footprint] = (),
        keyframes: Iterable[Keyframe] = (),
    ) -> bool:
        """Commits all these together. False: the disk refused, and some wait in memory, from where they
        are still sent."""
        sightings = list(sightings)
        written = [keyframe for keyframe in keyframes if self._write_keyframe(keyframe)]
        with self._changed:
            for sighting in sightings:
                self._put("sighting", sighting.id, sighting, sighting.revision, urgency(sighting))
            for picture in pictures:
                scores = self._store.select(
                    "score", "WHERE kind = 'sighting' AND id = ?", picture.sighting_id
                )
                score = scores[0][0] if scores else 0
                self._put(picture.kind, picture.sighting_id, picture, picture.revision, score)
            for footprint in footprints:
                self._put("footprint", footprint.frame_id, footprint)
            for keyframe in written:
                self._put("keyframe", keyframe.frame_id, keyframe)
            durable = self._store.commit()
            self._make_room()
            self.wake()
        for watcher in list(self._watchers):
            watcher(sightings)
        return durable

    def watch(self, watcher: Callable[[Sequence[Sighting]], None]) -> Callable[[], None]:
        """Shows `watcher` the sightings of each `add`, however soon they leave. Returns the undoing."""
        self._watchers.append(watcher)
        return lambda: self._watchers.remove(watcher)

    @property
    def status(self) -> AgentStatus | None:
        """Only the latest is worth sending, so it is never stored."""
        return self._status

    @status.setter
    def status(self, status: AgentStatus | None) -> None:
        self._status = status
        self.wake()

    @property
    def incident_id(self) -> str | None:
        """What new items are stamped with. Those already here keep theirs."""
        return self._incident_id

    @incident_id.setter
    def incident_id(self, incident_id: str) -> None:
        with self._changed:
            if incident_id != self._incident_id:
                self._incident_id = incident_id
                record = json.dumps({"configured": self._configured_incident_id, "assigned": incident_id})
                self._store.put(_row("setting", "incident", record))
                self._store.commit()

    def backlog(self) -> Backlog:
        with self._changed:
            counts = Counter(dict(map(tuple, self._store.select("kind, count(*)", "GROUP BY kind"))))
            unreported = self._store.select(
                "count(*)", "WHERE kind = 'sighting' AND radioed < revision AND radioed = 0"
            )
            return Backlog(
                sightings=counts["sighting"],
                pictures=sum(counts[kind] for kind in get_args(PictureKind)),
                footprints=counts["footprint"],
                keyframes=counts["keyframe"],
                size_bytes=self._store.size_bytes + self._keyframe_bytes,
                sightings_unreported=unreported[0][0],
            )

    def alerts(self) -> tuple[str, ...]:
        with self._changed:
            alerts = []
            if not self._store.commit():
                at_risk = self._store.held("count(*)", "WHERE kind = 'sighting'")[0][0]
                risk = f"{at_risk} sightings" if at_risk else "new pictures and footprints"
                alerts.append(
                    f"Cannot write the outbox ({self._store.write_error}): {risk} are in memory only"
                )
            elif self.free_bytes() < self._reserve_bytes:
                alerts.append("The disk is nearly full: keyframes are not kept")
            if self._dropped:
                dropped = ", ".join(f"{n} {_EXPENDABLE[kind][0]}" for kind, n in self._dropped.items())
                alerts.append(f"Dropped for lack of room: {dropped}")
            if self._unreadable:
                alerts.append(f"Damaged items in the outbox, which cannot be sent: {len(self._unreadable)}")
            if aside := self._store.damaged_copy:
                alerts.append(
                    f"The outbox was damaged and some of it may be lost: the old file is {aside.name}"
                )
            return tuple(alerts)

    def free_bytes(self) -> int:
        """On its disk; 0 where that has failed or gone."""
        try:
            return shutil.disk_usage(self.path.parent).free
        except OSError:
            return 0

    @property
    def was_damaged(self) -> bool:
        return self._store.damaged_copy is not None or bool(self._unreadable)

    @property
    def dropped(self) -> int:
        """How many keyframes, context pictures and footprints this run has given up."""
        return self._dropped.total()

    def waiting(self, kind: Kind, order: Order, limit: int, *, skip: Collection[Item] = ()) -> list[Item]:
        """What the station lacks in full."""
        return self._items(f"ORDER BY {_ORDERS[order]}", kind, limit, skip)

    def waiting_for_radio(self, kind: Kind, order: Order, limit: int) -> list[Item]:
        """What the station lacks even abridged. First reports come before improvements."""
        first_reports = "" if kind == "footprint" else "radioed > 0, "
        return self._items(f"AND radioed < revision ORDER BY {first_reports}{_ORDERS[order]}", kind, limit)

    def holds(self, item: Item) -> bool:
        """Whether this or a later revision is still here."""
        with self._changed:
            return bool(self._store.select("1", "WHERE kind = ? AND id = ?", item.kind, item.id))

    def load(self, item: Item) -> Payload | None:
        """None where the item has since been delivered, replaced or dropped, or cannot be read."""
        with self._changed:
            row = self._store.row(item.kind, item.id)
        if row is None or row["revision"] != item.revision:
            return None
        try:
            return self._payload_of(row)
        except FileNotFoundError:
            with self._changed:
                self._dropped["keyframe"] += self._delete(item)
        except (OSError, ValueError, TypeError):
            self._unreadable.add(item)
        self.wake()
        return None

    def delivered(self, items: Iterable[Item]) -> None:
        """Forgets what the station has stored in full. A newer revision stays."""
        with self._changed:
            for item in items:
                self._delete(item)
            self._store.commit()
            self.wake()

    def radioed(self, items: Iterable[Item]) -> None:
        """Notes what the station has stored abridged. The full record stays, for HTTP."""
        with self._changed:
            for item in items:
                row = self._store.row(item.kind, item.id)
                if row and row["radioed"] < item.revision:
                    self._store.put({**row, "radioed": item.revision})
            self._store.commit()
            self.wake()

    @property
    def changes(self) -> int:
        """Rises with every change, so that a sender can tell when to look again."""
        return self._changes

    def wait_for_change(self, seen: int, timeout_s: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._changes != seen, timeout_s)

    def wake(self) -> None:
        with self._changed:
            self._changes += 1
            self._changed.notify_all()

    def _items(self, clauses: str, kind: Kind, limit: int, skip: Collection[Item] = ()) -> list[Item]:
        with self._changed:
            enough = limit + len(skip) + len(self._unreadable)
            rows = self._store.select(_ITEM_COLUMNS, f"WHERE kind = ? {clauses} LIMIT ?", kind, enough)
        items = (Item(*row) for row in rows)
        return [item for item in items if item not in skip and item not in self._unreadable][:limit]

    def _payload_of(self, row: dict[str, Any]) -> Payload:
        if row["kind"] == "sighting":
            return Sighting.model_validate_json(row["record"])
        if row["kind"] == "footprint":
            return Footprint.model_validate_json(row["record"])
        if row["kind"] == "keyframe":
            return Keyframe(**json.loads(row["record"]), jpeg=self._keyframe_path(row["id"]).read_bytes())
        return Picture(**json.loads(row["record"]), jpeg=row["jpeg"])

    def _put(self, kind: Kind, id: str, payload: Payload, revision: int = 1, score: float = 0) -> None:
        earlier = self._store.row(kind, id)
        if earlier and earlier["revision"] >= revision:
            return
        row = _row(kind, id, payload.model_dump_json(exclude={"jpeg"}))
        row.update(revision=revision, score=score, incident_id=self._incident_id)
        if isinstance(payload, Picture):
            row.update(jpeg=payload.jpeg, size=row["size"] + len(payload.jpeg))
        if isinstance(payload, Keyframe):
            row.update(size=row["size"] + len(payload.jpeg))
            self._keyframe_bytes += row["size"]
        if earlier:
            row.update({column: earlier[column] for column in ("radioed", "serial", "incident_id")})
        else:
            self._serial = row["serial"] = self._serial + 1
        self._store.put(row)

    def _delete(self, item: Item) -> bool:
        if not self._store.select(
            "1", "WHERE kind = ? AND id = ? AND revision <= ?", item.kind, item.id, item.revision
        ):
            return False
        self._store.delete(item.kind, item.id)
        if item.kind == "keyframe":
            self._keyframe_bytes -= item.size
        if item.kind == "keyframe" and not self._is_copy:
            with suppress(OSError):
                self._keyframe_path(item.id).unlink()
        return True

    def _make_room(self) -> None:
        """Sightings, thumbnails and crops never give way."""
        over_limit = self._store.size_bytes + self._keyframe_bytes - self._max_bytes
        over_limit -= self._drop("keyframe", max(over_limit, self._reserve_bytes - self.free_bytes()))
        if self._store.write_error:
            # The file cannot shrink now, and it is memory that must stay bounded.
            over_limit = int(self._store.held("total(size)")[0][0]) - MAX_HELD_BYTES
        for kind in ("context", "footprint"):
            over_limit -= self._drop(kind, over_limit, held_only=bool(self._store.write_error))
        self._store.commit()

    def _drop(self, kind: Kind, wanted_bytes: int, *, held_only: bool = False) -> int:
        select = self._store.held if held_only else self._store.select
        clauses = f"WHERE kind = ? ORDER BY {_EXPENDABLE[kind][1]} LIMIT 1"
        freed = 0
        while freed < wanted_bytes and (rows := select(_ITEM_COLUMNS, clauses, kind)):
            self._dropped[kind] += self._delete(Item(*rows[0]))
            freed += rows[0]["size"]
            if not held_only:
                self._store.commit()
        return freed

    def _keyframe_path(self, frame_id: str) -> Path:
        return self._keyframes / f"{frame_id}.jpg"

    def _write_keyframe(self, keyframe: Keyframe) -> bool:
        partial = self._keyframes / f"{random_id()}.part"
        # With no older keyframe to give way, this one would only be written and deleted.
        if self._keyframe_bytes or self.free_bytes() >= self._reserve_bytes:
            try:
                self._keyframes.mkdir(exist_ok=True)
                with partial.open("wb") as file:
                    file.write(keyframe.jpeg)
                    file.flush()
                    os.fsync(file.fileno())
                move_over(partial, self._keyframe_path(keyframe.frame_id))
                return True
            except OSError:
                with suppress(OSError):
                    partial.unlink()
        with self._changed:
            self._dropped["keyframe"] += 1
        return False

    def _match_keyframe_files(self) -> int:
        """Deletes files that a power cut left without a row, and returns the size of the rest."""
        sizes = dict(map(tuple, self._store.select("id, size", "WHERE kind = 'keyframe'")))
        if not (self._store.write_error or self.was_damaged or self._is_copy):
            for file in self._keyframes.glob("*"):
                if file.stem not in sizes:
                    with suppress(OSError):
                        file.unlink()
        return int(sum(sizes.values()))


def _row(kind: str, id: str, record: str) -> dict[str, Any]:
    blank = {"revision": 1, "radioed": 0, "serial": 0, "score": 0, "incident_id": None, "jpeg": None}
    return {**blank, "kind": kind, "id": id, "size": len(record), "record": record}
