import { effect, signal } from "@preact/signals";
import { answer, api, type Shapes } from "../api/client";
import { turnsTo } from "../map/world";
import { coverageChange, incidentId, reloads } from "./feed";
import { pause } from "./pause";
import { may } from "./session";

export type Footprint = ReturnType<typeof measured>;
/** `all` grows in place, so whoever has used its start can carry on. Any other change makes a new list. */
export const footprints = signal<{ all: readonly Footprint[] }>({ all: [] });

function measured(row: Shapes["FootprintRow"]) {
  // Across the 180th meridian, it stays on the side of its first corner.
  const first = row.outline[0][0];
  const outline = row.outline.map(([lon, lat]) => [lon + turnsTo(first, lon), lat]);
  const [lons, lats] = [outline.map(([lon]) => lon), outline.map(([, lat]) => lat)];
  const [west, east, south, north] = [lons, lats].flatMap((all) => [Math.min(...all), Math.max(...all)]);
  return { ...row, outline, ms: Date.parse(row.time), west, east, south, north };
}

async function follow(incident_id: string, stop: AbortSignal) {
  const byFrame = new Map<string, Footprint>();
  let [since, all] = [0, [] as Footprint[]];
  while (!stop.aborted) {
    const wanted = coverageChange.peek();
    const params = { path: { incident_id }, query: { since } };
    const page =
      since < wanted &&
      (await answer(
        api.GET("/api/v1/incidents/{incident_id}/footprints", {
          params,
          signal: AbortSignal.timeout(60_000),
        }),
      ).catch(() => null));
    if (page && !stop.aborted) {
      for (const one of page.footprints.map(measured)) (byFrame.set(one.frame_id, one), all.push(one));
      if (all.length > byFrame.size) all = [...byFrame.values()];
      [footprints.value, since] = [{ all }, page.change];
    }
    await pause(page && since < wanted ? 50 : 1000);
  }
}

effect(() => {
  void reloads.value;
  footprints.value = { all: [] };
  if (!incidentId.value || !may("view")) return;
  const control = new AbortController();
  follow(incidentId.value, control.signal);
  return () => control.abort();
});
