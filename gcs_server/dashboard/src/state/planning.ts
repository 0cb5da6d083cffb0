// Coverage, plans, and the take-off point of the next plan.
import { computed, effect, signal } from "@preact/signals";
import { answer, api, forIncident, type Point, type Shapes } from "../api/client";
import { coverageChange, incidentId, zones } from "./feed";
import { pause } from "./pause";
import { hits } from "./hits";
import { may } from "./session";

export const coverage = signal<Shapes["CoverageReport"] | null>(null);
/** Frames have arrived that the shares on show do not count yet. */
export const coverageIsBehind = computed(
  () => !!coverage.value && coverage.value.change < coverageChange.value,
);
export const shownPlan = signal<Shapes["PlanRow"] | null>(null);
export const takeOff = signal<Point | null>(null);

const hasAreas = computed(
  () => may("view") && zones.value.some((zone) => zone.kind === "search" && zone.form === "polygon"),
);

async function follow(id: string, stop: AbortSignal) {
  let known: unknown[] = [];
  while (!stop.aborted) {
    const current = [coverageChange.peek(), zones.peek(), hits.peek()];
    const started = performance.now();
    if (current.some((part, index) => part !== known[index])) {
      const request = { ...forIncident(id), signal: AbortSignal.timeout(120_000) };
      const report = await answer(api.GET("/api/v1/incidents/{incident_id}/coverage", request)).catch(
        () => null,
      );
      if (report && !stop.aborted) [coverage.value, known] = [report, current];
    }
    // While frames arrive, a page keeps the station busy for at most a third of the time. Once they stop,
    // it asks at once, because the operator is about to decide on what it shows.
    const restUntil = performance.now() + Math.max(1000, 2 * (performance.now() - started));
    for (let change = -1; performance.now() < restUntil && change !== coverageChange.peek();) {
      change = coverageChange.peek();
      await pause(1000);
    }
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
