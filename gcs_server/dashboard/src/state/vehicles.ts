// The autopilots on the station's radio.
import { computed, effect, signal } from "@preact/signals";
import { answer, api, Refusal, type Shapes } from "../api/client";
import { incidentId, now, pause } from "./feed";
import { may } from "./session";

export type Vehicle = Shapes["VehicleRow"];
export const LINK_LOST_S = 5;
const LOW_BATTERY_PERCENT = 25;
export const vehicles = signal<Vehicle[]>([]);

export const vehicleAlarms = computed(() =>
  vehicles.value.flatMap(({ system, armed, link_age_s, battery_percent }) => {
    if (armed && link_age_s > LINK_LOST_S) return `Vehicle ${system} is armed and has gone silent.`;
    return armed && (battery_percent ?? 100) < LOW_BATTERY_PERCENT
      ? `Vehicle ${system} is low on battery.`
      : [];
  }),
);

export async function order(system: number, parts: Pick<Shapes["Order"], "command" | "choice" | "hit_id">) {
  const body = { ...parts, incident_id: incidentId.value, confirmed_at: new Date(now.value).toISOString() };
  try {
    await answer(api.POST("/api/v1/vehicles/{system}/orders", { params: { path: { system } }, body }));
  } catch (error) {
    throw error instanceof Refusal
      ? error
      : new Refusal(0, "no answer came, so check what the aircraft is doing");
  }
}

async function follow(stop: AbortSignal) {
  while (!stop.aborted) {
    const rows = await answer(api.GET("/api/v1/vehicles", { signal: AbortSignal.timeout(10_000) })).catch(
      () => null,
    );
    if (rows && (rows.length || vehicles.peek().length)) vehicles.value = rows;
    await pause(vehicles.peek().length ? 1000 : 4000);
  }
}

effect(() => {
  if (!may("view")) return;
  const control = new AbortController();
  follow(control.signal);
  return () => control.abort();
});
