// The page's copy of one incident, kept current by a long poll.
import { batch, computed, effect, signal, type Signal } from "@preact/signals";
import { answer, api, Refusal, type Hit, type Shapes } from "../api/client";
import { session } from "./session";

const WAIT_S = 2;
const PATIENCE_MS = 5000;

export const incidentId = signal<string | null>(null);
export const incidents = signal<Shapes["IncidentRow"][]>([]);
export const incident = computed(() => incidents.value.find((one) => one.id === incidentId.value));
export const hits = signal<ReadonlyMap<string, Hit>>(new Map());
export const loaded = signal(false);
export const teams = signal<Shapes["TeamRow"][]>([]);
export const aircraft = signal<Shapes["AircraftRow"][]>([]);
export const zones = signal<Shapes["ZoneRow"][]>([]);
export const maps = signal<Shapes["MapRow"][]>([]);
export const alarms = signal<string[]>([]);
export const viewers = signal<Shapes["Viewer"][]>([]);
export const coverageChange = signal(0);
export const imageryChange = signal(0);
export const lastLogId = signal(0);
export const selectedId = signal<string | null>(null);
/** Hits that have joined the queue since the page opened, and that nobody here has looked at. */
export const arrivals = signal<string[]>([]);

export const inTouch = signal(true);
/** Milliseconds by the station's clock, which a phone's may disagree with. */
export const heardAt = signal(Date.now());
export const now = signal(Date.now());
let clockOffset = 0;
setInterval(() => (now.value = Date.now() + clockOffset), 1000);
addEventListener("offline", () => (inTouch.value = false));

export const teamName = (id: string | null) => teams.value.find((team) => team.id === id)?.name;

export function applyHits(rows: Hit[], complete = false) {
  if (!rows.length && !complete) return;
  const before = hits.peek();
  const after = new Map(complete ? [] : before);
  const arrived: string[] = [];
  batch(() => {
    for (const row of rows) {
      const known = before.get(row.id);
      if (!complete && known && known.change >= row.change) continue;
      if (row.merged_into) {
        after.delete(row.id);
        if (selectedId.peek() === row.id) selectedId.value = row.merged_into;
        continue;
      }
      after.set(row.id, row);
      // A verdict that was taken back is no news.
      const returned = known && !known.waiting && row.verdict !== null;
      if (loaded.peek() && row.waiting && (!known || returned)) arrived.push(row.id);
    }
    hits.value = after;
    if (arrived.length) arrivals.value = [...arrivals.peek(), ...arrived];
  });
}

function update<T>(target: Signal<T>, value: T) {
  if (JSON.stringify(target.peek()) !== JSON.stringify(value)) target.value = value;
}

function apply(changes: Shapes["Changes"]) {
  now.value = heardAt.value = Date.parse(changes.time);
  clockOffset = now.value - Date.now();
  applyHits(changes.hits, changes.complete);
  update(incidents, changes.incidents);
  update(teams, changes.teams);
  update(aircraft, changes.aircraft);
  if (changes.zones) update(zones, changes.zones);
  update(maps, changes.maps);
  update(alarms, changes.alarms);
  update(viewers, changes.viewers);
  coverageChange.value = changes.coverage_change;
  imageryChange.value = changes.imagery_change;
  lastLogId.value = changes.last_log_id;
  loaded.value = inTouch.value = true;
}

export const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

async function follow(incident_id: string, stop: AbortSignal) {
  let since = 0;
  while (!stop.aborted) {
    // A slow answer raises the warning but is still waited for, or a big one might never arrive.
    const overdue = setTimeout(() => !stop.aborted && (inTouch.value = false), PATIENCE_MS);
    try {
      const query = { since, wait_s: inTouch.peek() ? WAIT_S : 0, viewing: selectedId.peek() };
      const changes = await answer(
        api.GET("/api/v1/incidents/{incident_id}/changes", {
          params: { path: { incident_id }, query },
          signal: AbortSignal.timeout(since ? 15_000 : 120_000),
        }),
      );
      if (stop.aborted) return;
      batch(() => apply(changes));
      since = changes.change;
    } catch (error) {
      if (stop.aborted) return;
      if (error instanceof Refusal && error.status === 401) return void (session.value = null);
      inTouch.value = false;
      await pause(1000);
    } finally {
      clearTimeout(overdue);
    }
    await pause(40);
  }
}

effect(() => {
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
    hits.value = new Map();
    loaded.value = false;
    selectedId.value = null;
    arrivals.value = [];
    zones.value = [];
    coverageChange.value = imageryChange.value = 0;
  });
  if (!id) return;
  sessionStorage.setItem("incident", id);
  const control = new AbortController();
  follow(id, control.signal);
  return () => control.abort();
});
