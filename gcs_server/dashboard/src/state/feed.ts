// The page's copy of one incident, kept current by a run of short streams.
import { batch, computed, effect, signal, untracked, type Signal } from "@preact/signals";
import { answer, api, Refusal, type Shapes } from "../api/client";
import { acknowledgeAll, applyHits, selectedId } from "./hits";
import { forgetHits, reloadHits } from "./reloading";
import { pause } from "./pause";
import { remembered } from "./preferences";
import { session } from "./session";

const FOLLOW_S = 2;
const PATIENCE_MS = 5000;

export const incidentId = signal<string | null>(null);
export const incidents = signal<Shapes["IncidentRow"][]>([]);
export const incident = computed(() => incidents.value.find((one) => one.id === incidentId.value));
export const loaded = signal(false);
/** How often the station has voided what the page held, as after a restore from a backup. */
export const reloads = signal(0);
export const teams = signal<Shapes["TeamRow"][]>([]);
export const aircraft = signal<Shapes["AircraftRow"][]>([]);
export const zones = signal<Shapes["ZoneRow"][]>([]);
export const maps = signal<Shapes["MapRow"][]>([]);
export const alarms = signal<string[]>([]);
export const viewers = signal<Shapes["Viewer"][]>([]);
export const coverageChange = signal(0);
export const imageryChange = signal(0);
export const lastLogId = signal(0);

export const inTouch = signal(true);
/** Milliseconds by the station's clock, which a phone's may disagree with. */
export const heardAt = signal(Date.now());
export const now = signal(Date.now());
let clockOffset = 0;
setInterval(() => (now.value = Date.now() + clockOffset), 1000);
addEventListener("offline", () => (inTouch.value = false));

export const teamName = (id: string | null) => teams.value.find((team) => team.id === id)?.name;

function update<T>(target: Signal<T>, value: T | null) {
  if (value && JSON.stringify(target.peek()) !== JSON.stringify(value)) target.value = value;
}

/** What a team's phone last heard, and how far its clock was out. */
const kept = remembered<{ changes: Shapes["Changes"]; clockOffset: number } | null>("team-feed", null);

function apply(changes: Shapes["Changes"]) {
  heardAt.value = Date.parse(changes.time);
  // What shows an age is drawn again whenever this is set.
  if (Math.abs(Date.now() + clockOffset - now.peek()) > 1500) now.value = Date.now() + clockOffset;
  if (changes.complete) reloadHits(incidentId.peek()!, changes, !loaded.peek());
  else applyHits(changes.hits);
  if (changes.complete && loaded.peek()) reloads.value++;
  update(incidents, changes.incidents);
  update(teams, changes.teams);
  update(aircraft, changes.aircraft);
  update(zones, changes.zones);
  update(maps, changes.maps);
  update(alarms, changes.alarms);
  update(viewers, changes.viewers);
  coverageChange.value = changes.coverage_change;
  imageryChange.value = changes.imagery_change;
  lastLogId.value = changes.last_log_id;
  loaded.value = true;
}

async function* linesOf(body: ReadableStream<BufferSource>) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = read.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop()!;
    if (lines.length) yield lines;
  }
}

async function follow(incident_id: string, stop: AbortSignal) {
  let since = 0;
  while (!stop.aborted) {
    const atLeast = pause(250);
    // A slow answer raises the warning but is still waited for, or a big one might never arrive.
    const warnSoon = () => setTimeout(() => !stop.aborted && (inTouch.value = false), PATIENCE_MS);
    let overdue = warnSoon();
    try {
      const query = { since, follow_s: FOLLOW_S, viewing: selectedId.peek() };
      const body = await answer(
        api.GET("/api/v1/incidents/{incident_id}/changes", {
          params: { path: { incident_id }, query },
          parseAs: "stream",
          signal: AbortSignal.timeout(since ? 15_000 : 120_000),
        }),
      );
      for await (const lines of linesOf(body!)) {
        if (stop.aborted) return;
        clearTimeout(overdue);
        overdue = warnSoon();
        const all: Shapes["Changes"][] = lines.map((line) => JSON.parse(line));
        const changes = all.at(-1)!;
        clockOffset = Date.parse(changes.time) - Date.now();
        batch(() => (all.forEach(apply), (inTouch.value = true)));
        if (session.peek()?.user.team_id) kept.value = { changes, clockOffset };
        since = changes.change;
      }
    } catch (error) {
      if (stop.aborted) return;
      if (error instanceof Refusal && error.status === 401) return void (session.value = null);
      inTouch.value = false;
      await pause(1000);
    } finally {
      clearTimeout(overdue);
    }
    await atLeast;
  }
}

effect(() => {
  if (session.value === null) kept.value = null;
  const known = session.value?.incidents ?? [];
  const chosen = known.find((one) => one.id === sessionStorage.getItem("incident")) ?? known[0];
  batch(() => {
    incidents.value = known;
    incidentId.value = chosen?.id ?? null;
  });
});

effect(() => {
  const id = incidentId.value;
  batch(() => {
    forgetHits();
    loaded.value = false;
    selectedId.value = null;
    acknowledgeAll();
    zones.value = [];
    coverageChange.value = imageryChange.value = 0;
  });
  if (!id) return;
  sessionStorage.setItem("incident", id);
  const last = kept.peek();
  if (last && last.changes.teams?.[0].id === session.peek()?.user.team_id) {
    clockOffset = last.clockOffset;
    untracked(() => apply(last.changes));
    inTouch.value = false;
  }
  const control = new AbortController();
  follow(id, control.signal);
  return () => control.abort();
});
