// Coverage, plans, and the take-off point of the next plan.
import { computed, effect, signal } from "@preact/signals";
import { answer, api, forIncident, type Point, type Shapes } from "../api/client";
import { coverageChange, hits, incidentId, pause, zones } from "./feed";

export const coverage = signal<Shapes["CoverageReport"] | null>(null);
export const shownPlan = signal<Shapes["PlanRow"] | null>(null);
export const takeOff = signal<Point | null>(null);

const hasAreas = computed(() =>
  zones.value.some((zone) => zone.kind === "search" && zone.form === "polygon"),
);

async function follow(id: string, stop: AbortSignal) {
  let known: unknown[] = [];
  while (!stop.aborted) {
    const current = [coverageChange.peek(), zones.peek(), hits.peek()];
    const started = performance.now();
    if (current.some((part, index) => part !== known[index])) {
      const report = await answer(api.GET("/api/v1/incidents/{incident_id}/coverage", forIncident(id))).catch(
        () => null,
      );
      if (report && !stop.aborted) [coverage.value, known] = [report, current];
    }
    // However large the areas, a page keeps the station busy for at most a fifth of the time.
    await pause(Math.min(30_000, Math.max(2000, 4 * (performance.now() - started))));
  }
}

effect(() => {
  coverage.value = null;
  if (!hasAreas.value || !incidentId.value) return;
  const control = new AbortController();
  follow(incidentId.value, control.signal);
  return () => control.abort();
});
incidentId.subscribe(() => (shownPlan.value = takeOff.value = null));
