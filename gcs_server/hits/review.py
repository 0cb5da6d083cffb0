"""Verdicts. Where reviewers who did not see each other differ, both are kept and the cautious one stands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import select

from gcs_server.access.roles import User
from gcs_server.errors import Conflict
from gcs_server.hits.listing import HitRow
from gcs_server.hits.states import VERDICTS, Verdict
from gcs_server.hits.summary import requeue
from gcs_server.incidents.log import record_on_hit
from gcs_server.storage.database import Database, Reading, Writing
from gcs_server.storage.tables import Hit, Review, now


@dataclass(frozen=True)
class Reviews:
    database: Database

    def judge(self, seen_changes: Mapping[str, int], verdict: Verdict, by: User) -> list[HitRow]:
        """`seen_changes` gives, by hit id, the `review_change` that was on the reviewer's screen."""
        with self.database.write() as session:
            hits = [current_hit(session, hit_id) for hit_id in seen_changes]
            for hit in hits:
                add_verdict(session, hit, verdict, by, seen_changes[hit.id])
            return [HitRow.model_validate(hit) for hit in hits]

    def undo(self, hit_ids: Sequence[str], by: User) -> list[HitRow]:
        """Takes back the user's own last verdict on each hit. The log keeps it."""
        with self.database.write() as session:
            hits = [current_hit(session, hit_id) for hit_id in dict.fromkeys(hit_ids)]
            for hit in hits:
                own = select(Review).where(Review.hit_id == hit.id, Review.account_id == by.id)
                if not (last := session.scalar(own.order_by(Review.change.desc()).limit(1))):
                    raise Conflict(f"you have no verdict on {hit.name} to take back")
                session.delete(last)
                _settle(session, hit)
                record_on_hit(
                    session, hit, by, "undo", f"took back the verdict on {hit.name}: {VERDICTS[last.verdict]}"
                )
            return [HitRow.model_validate(hit) for hit in hits]


def current_hit(session: Reading, hit_id: str) -> Hit:
    hit = session.find(Hit, hit_id)
    if hit.merged_into:
        raise Conflict(f"{hit.name} has become part of {session.find(Hit, hit.merged_into).name}")
    return hit


def add_verdict(session: Writing, hit: Hit, verdict: str, by: User, seen_change: int) -> None:
    session.add(
        Review(
            hit_id=hit.id,
            change=session.change,
            seen_change=min(seen_change, hit.review_change),
            account_id=by.id,
            reviewer=by.name,
            verdict=verdict,
            score=hit.score,
            time=now(),
        )
    )
    _settle(session, hit)
    record_on_hit(session, hit, by, "verdict", f"marked {hit.name}: {VERDICTS[verdict]}")


def _settle(session: Writing, hit: Hit) -> None:
    standing: list[Review] = []
    for review in session.scalars(select(Review).where(Review.hit_id == hit.id).order_by(Review.change)):
        unseen = (
            one for one in standing if one.change > review.seen_change and one.account_id != review.account_id
        )
        standing = [review, *unseen]
    cautious = min(standing, key=lambda one: list(VERDICTS).index(one.verdict), default=None)
    hit.verdict, hit.verdict_by, hit.judged_score = (
        (cautious.verdict, cautious.reviewer, cautious.score) if cautious else (None, None, None)
    )
    hit.disputed = len({one.verdict for one in standing}) > 1
    hit.review_change = session.change
    requeue(hit)
