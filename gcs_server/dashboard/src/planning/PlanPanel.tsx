import { Pentagon } from "lucide-preact";
import { useState } from "preact/hooks";
import { answer, api, forIncident, type Shapes } from "../api/client";
import { draft, fitting } from "../map/controls";
import { Card, Confirm } from "../parts/basics";
import { useLoaded } from "../parts/hooks";
import { ImportButton } from "../parts/FileButton";
import { incidentId, lastLogId, zones } from "../state/feed";
import { attempt, tell } from "../state/notices";
import { coverage, coverageIsBehind, shownPlan } from "../state/planning";
import { may } from "../state/session";
import { clock, count, COVERAGE, hectares, ZONES } from "../words";
import { VehicleCards } from "./Flying";
import { PlanCard } from "./PlanCard";
import { PlanForm, planGaps } from "./PlanForm";

type Zone = Shapes["ZoneRow"];

export function PlanPanel() {
  const plans =
    useLoaded(
      () => answer(api.GET("/api/v1/incidents/{incident_id}/plans", forIncident(incidentId.value!))),
      [lastLogId.value],
    ) ?? [];
  const others = zones.value.filter((zone) => zone.kind !== "search");
  function imported(added: Zone[]) {
    tell(`Imported ${count(added.length, "zone")}`);
    fitting.value = true;
  }
  return (
    <section class="plan-panel" aria-label="Planning" tabIndex={0}>
      <VehicleCards />
      {shownPlan.value && <PlanCard key={shownPlan.value.id} plan={shownPlan.value} />}
      <h2>Areas</h2>
      {zones.value
        .filter((zone) => zone.kind === "search")
        .map((zone) => (
          <Area key={zone.id} zone={zone} />
        ))}
      {coverage.value ? (
        <details class="quiet">
          <summary>Searched means surface seen, not ground that is clear</summary>
          {coverage.value.method}
        </details>
      ) : (
        <p class="quiet">Draw or import an area to plan its search and see how much of it has been seen.</p>
      )}
      <div class="row">
        {may("review") && (
          <button onClick={() => (draft.value = [])}>
            <Pentagon /> Draw
          </button>
        )}
        {may("operate") && (
          <ImportButton
            label="Import areas"
            path={`incidents/${incidentId.value}/area-files`}
            accept=".kml,.kmz,.gpx,.json,.geojson"
            onDone={imported}
          />
        )}
        {may("operate") && (
          <ImportButton
            label="Import a mission"
            path={`incidents/${incidentId.value}/mission-files`}
            accept=".plan,.waypoints,.txt"
            onDone={(plan: Shapes["PlanRow"]) => ((shownPlan.value = plan), (fitting.value = true))}
          />
        )}
      </div>
      {others.length > 0 && (
        <Card title="Other zones">
          <ul class="list">
            {others.map((zone) => (
              <li key={zone.id}>
                <span class="about">
                  <strong>{zone.name}</strong> <small>{ZONES[zone.kind]}</small>
                </span>
                <RemoveZone zone={zone} />
              </li>
            ))}
          </ul>
        </Card>
      )}
      {plans.length > 0 && (
        <Card title="Plans">
          <ul class="list">
            {plans.map((plan) => (
              <li key={plan.id}>
                <button
                  class="hit"
                  aria-current={plan.id === shownPlan.value?.id}
                  onClick={() => (shownPlan.value = plan)}
                >
                  <span class="about">
                    <strong>{plan.name}</strong>
                    <small>
                      {clock(plan.made_at)} · {count(plan.sorties.length, "sortie")}
                    </small>
                  </span>
                </button>
              </li>
            ))}
          </ul>
        </Card>
      )}
    </section>
  );
}

function RemoveZone({ zone }: { zone: Zone }) {
  if (!may(zone.kind === "no_fly" || zone.holes?.length ? "operate" : "review")) return null;
  return (
    <Confirm
      label="Remove"
      question={`Remove the zone ${zone.name}?`}
      action={() => answer(api.DELETE("/api/v1/zones/{zone_id}", { params: { path: { zone_id: zone.id } } }))}
    />
  );
}

function Area({ zone }: { zone: Zone }) {
  const [planning, setPlanning] = useState<"all" | "gaps">();
  const [busy, setBusy] = useState(false);
  async function flyGaps() {
    setBusy(true);
    await attempt(async () => (await planGaps(zone.id)) || setPlanning("gaps"));
    setBusy(false);
  }
  const seen = coverage.value?.areas.find((area) => area.zone_id === zone.id);
  const shares = seen?.shares;
  // What is searched is rounded down and the rest up, so that 100% means all of it.
  const whole = (state: string) => Math[state === "searched" ? "floor" : "ceil"](100 * shares![state]);
  return (
    <Card
      title={zone.name}
      hint={
        shares
          ? `${hectares(seen.area_m2)} · ${coverageIsBehind.value ? "counting new frames…" : "every frame counted"}`
          : { polygon: "An area", line: "A line", point: "A point" }[zone.form]
      }
    >
      {seen?.problem && <p class="warning">{seen.problem}</p>}
      {shares && (
        <>
          <div class="shares" aria-hidden="true">
            {Object.keys(COVERAGE).map((state) => (
              <i data-state={state} style={{ flexGrow: shares[state] }} />
            ))}
          </div>
          <ul class="legend">
            {Object.entries(COVERAGE).map(([state, label]) => (
              <li>
                <i data-state={state} /> {label} <b>{whole(state)}%</b>
              </li>
            ))}
          </ul>
        </>
      )}
      <div class="row">
        {may("operate") && (
          <button class="primary" onClick={() => setPlanning("all")}>
            Plan a search
          </button>
        )}
        {may("operate") && shares && shares.unseen < 1 && (
          <button disabled={busy} onClick={flyGaps}>
            Fly the gaps
          </button>
        )}
        <RemoveZone zone={zone} />
      </div>
      {planning && (
        <PlanForm zone={zone} gapsOnly={planning === "gaps"} onClose={() => setPlanning(undefined)} />
      )}
    </Card>
  );
}
