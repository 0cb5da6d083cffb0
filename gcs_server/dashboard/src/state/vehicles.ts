// The autopilots on the station's radio.
import { computed, effect, signal } from "@preact/signals";
import { answer, api, Refusal, type Shapes } from "../api/client";
import { incidentId, inTouch, now } from "./feed";
import { pause } from "./pause";
import { may } from "./session";

export type Vehicle = Shapes["VehicleRow"];
export const LINK_LOST_S = 5;
const POSITION_STALE_S = 10;
const LOW_BATTERY_PERCENT = 25;
export const vehicles = signal<Vehicle[]>([]);

/** Where each has flown since this page opened, in stretches without a gap. Longitude first. */
export const vehicleTracks = signal<ReadonlyMap<number, number[][][]>>(new Map());

export const isPlaced = (vehicle: Vehicle) => (vehicle.last_seen?.age_s ?? Infinity) < POSITION_STALE_S;

export function troubleWith(vehicle: Vehicle) {
  if (!vehicle.armed) return null;
  if (vehicle.link_age_s > LINK_LOST_S) return "is armed and has gone silent";
  if ((vehicle.battery_percent ?? 100) < LOW_BATTERY_PERCENT) return "is low on battery";
  if (!isPlaced(vehicle)) return "is armed and is not reporting its position";
  return vehicle.battery_percent === null ? "is not reporting its battery" : null;
}

export const vehicleAlarms = computed(() =>
  vehicles.value.flatMap((one): [string, string][] => {
    const trouble = troubleWith(one);
    return trouble ? [[`Vehicle ${one.system}`, trouble]] : [];
  }),
);

function extendTracks(rows: Vehicle[]) {
  const tracks = new Map(vehicleTracks.peek());
  for (const row of rows.filter((one) => one.armed)) {
    const stretches = tracks.get(row.system) ?? [[]];
    if (isPlaced(row) && inTouch.peek()) stretches.at(-1)!.push([row.last_seen!.lon, row.last_seen!.lat]);
    else if (stretches.at(-1)!.length) stretches.push([]);
    tracks.set(row.system, stretches);
    vehicleTracks.value = tracks;
  }
}

export async function order(system: number, parts: Omit<Shapes["Order"], "incident_id" | "confirmed_at">) {
  const body = { ...parts, incident_id: incidentId.value, confirmed_at: new Date(now.value).toISOString() };
  try {
    await answer(api.POST("/api/v1/vehicles/{system}/orders", { params: { path: { system } }, body }));
  } catch (error) {
    throw error instanceof Refusal
      ? error
      : new Refusal(0, "no answer came, so check what the aircraft is doing");
  }
  await refresh(); // Or for a moment the order would look as if it had done nothing.
}

let asked = 0;
let shown = 0;

async function refresh() {
  const turn = ++asked;
  const request = api.GET("/api/v1/vehicles", { signal: AbortSignal.timeout(10_000) });
  const rows = await answer(request).catch(() => null);
  if (!rows || turn < shown || !(rows.length || vehicles.peek().length)) return;
  [shown, vehicles.value] = [turn, rows];
  extendTracks(rows);
}

async function follow(stop: AbortSignal) {
  while (!stop.aborted) {
    await refresh();
    await pause(vehicles.peek().length ? 1000 : 4000);
  }
}

effect(() => {
  if (!may("view")) return;
  const control = new AbortController();
  follow(control.signal);
  return () => control.abort();
});
