// What a team's phone shows. Everything is on the one page, so it all stays usable out of range.
import { signal } from "@preact/signals";
import {
  ArrowUp,
  CloudUpload,
  Download,
  Flag,
  MapPin,
  MessageSquareText,
  TriangleAlert,
} from "lucide-preact";
import { useEffect } from "preact/hooks";
import { api, located, type Hit, type Point } from "../api/client";
import { Age, Empty, LineForm, State } from "../parts/basics";
import { History } from "../parts/History";
import { useDetail } from "../review/detail";
import { HitPictures } from "../review/HitPictures";
import { Coordinates } from "../parts/sharing";
import { Progress } from "../review/Dispatch";
import { heardAt, inTouch, loaded, now } from "../state/feed";
import { hits } from "../state/hits";
import { chime } from "../state/sound";
import { clock, count, course, metres } from "../words";
import { keep, survivesReload } from "./keeping";
import { geoLink, saveCopy } from "./SavedCopy";
import { report, sendReports, unsentReports } from "./reports";

const here = signal<(Point & { time: number }) | null>(null);

export function TeamApp({ teamId }: { teamId: string }) {
  useEffect(() => {
    let told: Point | null = null;
    const watch = navigator.geolocation.watchPosition(
      ({ coords }) => (here.value = { lat: coords.latitude, lon: coords.longitude, time: now.value }),
      () => {},
      { enableHighAccuracy: true },
    );
    const timer = setInterval(() => {
      if (!inTouch.value) return;
      sendReports(teamId);
      const place = here.value;
      if (!place || place === told) return;
      const request = { params: { path: { team_id: teamId } }, body: { lat: place.lat, lon: place.lon } };
      api.PUT("/api/v1/teams/{team_id}/position", request).then(
        () => (told = place),
        () => {},
      );
    }, 3000);
    return () => (navigator.geolocation.clearWatch(watch), clearInterval(timer));
  }, [teamId]);
  useEffect(
    () => void (hits.value.length && chime()),
    [
      hits.value
        .map((hit) => hit.id)
        .sort()
        .join(),
    ],
  );
  useEffect(
    () => void (inTouch.value && loaded.value && keep(hits.value)),
    [hits.value.map((hit) => hit.id + hit.change).join(), inTouch.value, loaded.value],
  );
  useEffect(() => {
    const warn = (event: Event) =>
      !inTouch.value && !survivesReload.value && hits.value.length && event.preventDefault();
    addEventListener("beforeunload", warn);
    return () => removeEventListener("beforeunload", warn);
  }, []);

  const unsent = unsentReports.value.filter((one) => one.teamId === teamId);
  const assigned = hits.value.toSorted((a, b) => +!!a.outcome - +!!b.outcome);
  return (
    <main class="sheet team" data-kept={survivesReload.value}>
      {unsent.length > 0 && (
        <p class="warning" role="status">
          <CloudUpload /> {count(unsent.length, "report")} not sent yet. Open this page again when in range.
        </p>
      )}
      {!assigned.length && (
        <Empty icon={Flag} title="No assignment yet">
          It appears here by itself.
        </Empty>
      )}
      {assigned.map((hit) => {
        const progress = unsent.findLast((one) => one.hitId === hit.id && one.progress)?.progress;
        return (
          <Assignment
            key={hit.id}
            teamId={teamId}
            hit={progress ? { ...hit, outcome: null, ...progress } : hit}
          />
        );
      })}
    </main>
  );
}

function Assignment({ hit, teamId }: { hit: Hit; teamId: string }) {
  const detail = useDetail(hit);
  const entries = (action: string) => detail?.history.filter((entry) => entry.action === action) ?? [];
  const [moved] = entries("moved");
  const [note] = entries("note");
  const isNews = moved && moved.id > (entries("assign")[0]?.id ?? 0) && !hit.outcome;
  useEffect(
    () =>
      void (
        isNews && (chime(), navigator.userActivation?.hasBeenActive && navigator.vibrate?.([300, 100, 300]))
      ),
    [moved?.id],
  );
  return (
    <section class="card">
      <div class="row">
        <h2>{hit.name}</h2>
        <State hit={hit} />
        <span class="spacer" />
        <small class="quiet">
          As of <Age time={heardAt.value} />
        </small>
      </div>
      {isNews && (
        <p class="warning" role="alert">
          <TriangleAlert /> The point changed at {clock(moved.time)}: the station {moved.text}.
        </p>
      )}
      {located(hit) ? <Way hit={hit} /> : <p class="warning">This hit has no position.</p>}
      {note && (
        <p class="info">
          <MessageSquareText /> {note.actor}: {note.text.replace(/^.*?: /, "")}
        </p>
      )}
      {survivesReload.value === false && !hit.outcome && (
        <p class="info">This browser cannot reopen the page out of range. Save a copy before you set off.</p>
      )}
      <div class="choices pairs">
        <button onClick={(event) => saveCopy(hit, detail, event.currentTarget.closest(".card")!)}>
          <Download /> Save a copy
        </button>
        {located(hit) && (
          <a class="button" href={geoLink(hit)}>
            <MapPin /> Map app
          </a>
        )}
      </div>
      <Progress hit={hit} report={(progress) => report({ teamId, hitId: hit.id, progress })} />
      <HitPictures hit={hit} detail={detail} />
      <Coordinates hit={hit} detail={detail} />
      <LineForm
        label="Add a note"
        button="Add"
        maxLength={2000}
        action={async (text) => report({ teamId, hitId: hit.id, text })}
      />
      <History entries={detail?.history ?? []} />
    </section>
  );
}

function Way({ hit }: { hit: Hit & Point }) {
  const within = `Search within ${metres(hit.radius_m!)} of the point.`;
  if (!here.value) return <p class="info">{within} Allow location on this phone for distance and bearing.</p>;
  const { distance, bearing, compass } = course(here.value, hit);
  return (
    <div class="way">
      <span class="dial" aria-hidden="true">
        <b>N</b>
        <ArrowUp style={{ rotate: `${bearing}deg` }} />
      </span>
      <span>
        <strong>
          {metres(distance)} {compass}
        </strong>
        <small>
          {bearing}° true, from your fix <Age time={here.value.time} />. {within}
        </small>
      </span>
    </div>
  );
}
