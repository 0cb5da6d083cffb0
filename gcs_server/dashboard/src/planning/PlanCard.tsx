import { TriangleAlert, X } from "lucide-preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Shapes } from "../api/client";
import { Fact, IconButton } from "../parts/basics";
import { shownPlan } from "../state/planning";
import { duration, hectares, metres } from "../words";
import { FlyButton } from "./Flying";

const FILES = {
  plan: "QGroundControl .plan",
  waypoints: "Mission Planner .waypoints",
  kml: "Google Earth .kml",
  ...Object.fromEntries(
    ["m3e", "m3t", "m30", "m30t", "m300", "m350"].map((model) => [
      `kmz?dji_model=${model}`,
      `DJI ${model.toUpperCase()} .kmz`,
    ]),
  ),
};

export function PlanCard({ plan }: { plan: Shapes["PlanRow"] }) {
  const [file, setFile] = useState("plan");
  const { search } = plan;
  const card = useRef<HTMLElement>(null);
  useEffect(() => void card.current!.scrollIntoView({ block: "nearest" }), []);
  return (
    <section class="card" ref={card} aria-label="The open plan">
      <div class="row">
        <h2 class="spacer">Plan: {plan.name}</h2>
        <IconButton icon={X} label="Put the plan away" onClick={() => (shownPlan.value = null)} />
      </div>
      <dl class="facts">
        <Fact
          name="Time"
          value={duration(1000 * plan.sorties.reduce((sum, one) => sum + one.duration_s, 0))}
        />
        {search && (
          <>
            <Fact
              name={search.follows_terrain ? "Above terrain" : "Above take-off"}
              value={metres(search.height_m)}
            />
            <Fact name="Area" value={hectares(search.area_m2)} />
            <Fact name="A pixel" value={`${(100 * search.ground_sample_m).toFixed(1)} cm`} />
            <Fact name="A person" value={`${Math.round(search.person_px)} px`} />
            <Fact name="In view" value={`${Math.floor(100 * search.covered_share)}%`} />
          </>
        )}
      </dl>
      {plan.warnings.map((warning) => (
        <p class="warning">
          <TriangleAlert /> {warning[0].toUpperCase() + warning.slice(1)}.
        </p>
      ))}
      <ul class="list">
        {plan.sorties.map((sortie, index) => (
          <li>
            <span class="about">
              <strong>Sortie {index + 1}</strong>
              <small>
                Aircraft {sortie.aircraft} · {duration(1000 * sortie.duration_s)} ·{" "}
                {metres(sortie.distance_m)}
              </small>
            </span>
            <a class="button" download href={`/api/v1/plans/${plan.id}/sorties/${index + 1}/${file}`}>
              Save
            </a>
            <FlyButton plan={plan} sortie={index + 1} />
          </li>
        ))}
      </ul>
      <select
        aria-label="Kind of mission file"
        value={file}
        onChange={(event) => setFile(event.currentTarget.value)}
      >
        {Object.entries(FILES).map(([ending, label]) => (
          <option value={ending}>Save as {label}</option>
        ))}
      </select>
    </section>
  );
}
