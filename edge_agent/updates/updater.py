"""Tells the station which model runs, and carries out its orders: download, try, and only then switch."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import httpx
from pydantic import ValidationError

from edge_agent.delivery.client import CONNECT_TIMEOUT_S, StationUnreachable, station_client
from edge_agent.live.config import AgentConfig
from edge_agent.updates.download import download
from edge_agent.updates.keeper import Keeper, cause_of
from edge_agent.updates.trial import Trial, try_apart
from sweep_core.errors import InputError
from sweep_core.link.model_orders import (
    MAX_DETAIL_CHARS,
    MODEL_REPORT_PATH,
    OWN_MODEL,
    HeldModel,
    ModelAnswer,
    ModelOrder,
    ModelReport,
    OrderProgress,
    Step,
)

ASK_PERIOD_S = 3.0
TIMEOUT_S = 15.0
CLOSING_PATIENCE_S = 2.0
TIMING_S = 3.0
MOST_DEATHS = 3

log = logging.getLogger(__name__)


class _Interrupted(Exception):
    """The work stops where it is, and what has been downloaded or built is kept."""


class Updater:
    """Runs inside `with`. `flight` says why the aircraft may be flying, or gives None."""

    def __init__(self, config: AgentConfig, keeper: Keeper, flight: Callable[[], str | None]) -> None:
        self._config, self._keeper, self._shelf, self._flight = config, keeper, keeper.shelf, flight
        self._client = station_client(config.station)
        self._client.timeout = httpx.Timeout(TIMEOUT_S, connect=CONNECT_TIMEOUT_S)
        self._order: ModelOrder | None = None
        self._progress: OrderProgress | None = None
        self._asked_s = -math.inf
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="updates", daemon=True)

    def __enter__(self) -> "Updater":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        # A request on a dead link is not waited for: nothing is lost by leaving in the middle of one.
        self._thread.join(CLOSING_PATIENCE_S)

    def _run(self) -> None:
        with self._client:
            while not self._closing.wait(max(self._asked_s + ASK_PERIOD_S - time.monotonic(), 0)):
                self._exchange()
                order, outcome = self._order, self._shelf.holdings.outcome
                if order and not (outcome and outcome.order_id == order.id):
                    self._attempt(order)
                else:
                    self._progress = None

    def _exchange(self) -> None:
        """With the station out of reach, the last order stands. Delivery already raises that alert."""
        running, previous = self._keeper.running_and_previous()
        progress = self._progress or self._shelf.holdings.outcome
        report = ModelReport(running=running, previous=previous, progress=progress)
        with suppress(httpx.HTTPError, ValidationError):
            answer = self._client.post(MODEL_REPORT_PATH, content=report.model_dump_json())
            self._order = ModelAnswer.model_validate_json(answer.raise_for_status().content).order
        self._asked_s = time.monotonic()

    def _attempt(self, order: ModelOrder) -> None:
        try:
            self._carry_out(order)
        except _Interrupted:
            return
        except (httpx.HTTPError, StationUnreachable) as error:
            self._progress = _progress(order, "waiting", f"the download broke off, and will go on: {error}")
            return
        except Exception as error:  # Whatever a bundle does, the model that runs is left as it is.
            log.warning("The station's model was refused: %s", cause_of(error))
            self._shelf.note(outcome=_progress(order, "refused", cause_of(error)), trying=None, deaths=0)
        self._progress = None
        self._shelf.tidy()
        self._exchange()

    def _carry_out(self, order: ModelOrder) -> None:
        self._may_go_on(order)
        model = self._fetched(order)
        running, _ = self._keeper.running_and_previous()
        if model.id == running.id:
            self._shelf.note(outcome=_progress(order, "running", "it was running already"))
            return
        with self._counting_deaths(order):
            detail = "it has run here before"
            if model.id and model not in self._shelf.holdings.good:
                self._announce(order, "checking")
                detail = try_apart(self._trial_of(model.id), lambda: self._may_go_on(order))
            self._announce(order, "switching")
            detector = self._keeper.open(model.id)
            try:
                self._may_go_on(order)
                self._keeper.adopt(model, detector, _progress(order, "running", detail))
            except BaseException:
                detector.close()
                raise

    def _fetched(self, order: ModelOrder) -> HeldModel:
        if order.bundle is None:
            return OWN_MODEL
        manifest, spectrum = (
            order.bundle.verified(self._config.station.bundle_key),
            self._config.camera.spectrum,
        )
        if spectrum not in manifest.spectra:
            raise InputError(f"it was not trained for this aircraft's {spectrum} camera")
        self._shelf.tidy(sparing=order.bundle.id)
        self._announce(order, "downloading")

        def on_progress(share: float) -> None:
            self._progress = _progress(order, "downloading", share=share)
            self._may_go_on(order)

        folder, reserve_bytes = self._shelf.folder / order.bundle.id, self._config.storage.reserve_mb * 2**20
        download(self._client, order.bundle, manifest, folder, reserve_bytes, on_progress)
        return HeldModel(id=order.bundle.id, label=manifest.label)

    def _trial_of(self, model_id: str) -> Trial:
        return Trial(
            bundle=self._shelf.folder / model_id,
            running=self._keeper.detector.bundle.folder,
            search=self._config.search,
            spectrum=self._config.camera.spectrum,
            frame_size=self._keeper.frame_size,
            min_frames_per_s=self._config.updates.min_frames_per_s,
            timing_s=TIMING_S,
        )

    @contextmanager
    def _counting_deaths(self, order: ModelOrder) -> Iterator[None]:
        """A model that exhausts the memory would otherwise take the agent down at every start."""
        holdings = self._shelf.holdings
        deaths = holdings.deaths if holdings.trying == order.id else 0
        if deaths >= MOST_DEATHS:
            raise InputError(f"the agent died {deaths} times while it was being tried")
        self._shelf.amend(trying=order.id, deaths=deaths + 1)
        try:
            yield
        except _Interrupted:
            self._shelf.note(deaths=deaths)
            raise

    def _announce(self, order: ModelOrder, step: Step) -> None:
        log.info("Model from the station: %s", step)
        self._progress = _progress(order, step)
        self._exchange()
        self._may_go_on(order)

    def _may_go_on(self, order: ModelOrder) -> None:
        """In flight, even a download or a trial would take link and processor from the search."""
        if time.monotonic() - self._asked_s >= ASK_PERIOD_S:
            self._exchange()
        if self._closing.is_set() or self._order != order:
            raise _Interrupted
        if not order.while_armed and (flying := self._flight()):
            self._progress = _progress(order, "waiting", flying)
            raise _Interrupted


def _progress(order: ModelOrder, step: Step, detail: str = "", share: float | None = None) -> OrderProgress:
    detail = detail.replace("\0", "")[:MAX_DETAIL_CHARS].strip()
    return OrderProgress(order_id=order.id, step=step, detail=detail, share=share and round(share, 2))
