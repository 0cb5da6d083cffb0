import { CloudFog, Drone, TriangleAlert } from "lucide-preact";
import { answer, api, type Shapes } from "../api/client";
import { Age, Card, Confirm, Empty, Fact, LineForm, Sheet } from "../parts/basics";
import { saveText } from "../parts/sharing";
import { VehicleCards } from "../planning/Flying";
import { aircraft, incidentId, incidents } from "../state/feed";
import { isSilent } from "../state/fleet";
import { go } from "../state/navigation";
import { attempt, tell } from "../state/notices";
import { may } from "../state/session";
import { count, percent, size } from "../words";

type Props = { aircraft: Shapes["AircraftRow"] };

function Contact({ aircraft }: Props) {
  if (!aircraft.heard_at) return <>Never heard</>;
  return isSilent(aircraft) ? (
    <>
      Last heard <Age time={aircraft.heard_at} />
    </>
  ) : (
    <>In contact</>
  );
}

export function AircraftChip({ aircraft }: Props) {
  const { status } = aircraft;
  const troubled = isSilent(aircraft) || !!status?.alerts.length;
  return (
    <button class={troubled ? "troubled" : ""} onClick={() => go("aircraft")}>
      {troubled ? <TriangleAlert /> : <Drone />}
      <span class="about">
        <strong>{aircraft.name}</strong>
        <small>
          <Contact aircraft={aircraft} />
          {!!status?.sightings_aboard && ` · ${status.sightings_aboard} still aboard`}
          {!!status?.alerts.length && ` · ${status.alerts[0]}`}
        </small>
      </span>
      {status && status.haze > 0 && (
        <span class="chip waiting" title="The share of contrast that haze takes">
          <CloudFog /> Haze {percent(status.haze)}
        </span>
      )}
    </button>
  );
}

export function AircraftPage() {
  async function add(name: string) {
    const { toml } = await answer(
      api.POST("/api/v1/aircraft", { body: { name, incident_id: incidentId.value } }),
    );
    saveText(`${name}.toml`, toml);
    tell(`Saved ${name}.toml. Copy it to the aircraft, and keep it secret.`);
  }
  return (
    <Sheet
      title="Aircraft"
      actions={may("operate") && <LineForm label="Name of a new aircraft" button="Add" action={add} />}
    >
      {!aircraft.value.length && (
        <Empty icon={Drone} title="No aircraft yet">
          Adding one saves the config file for its agent.
        </Empty>
      )}
      <div class="cards">
        <VehicleCards />
        {aircraft.value.map((one) => (
          <AircraftCard key={one.id} aircraft={one} />
        ))}
      </div>
    </Sheet>
  );
}

function AircraftCard({ aircraft }: Props) {
  const { status } = aircraft;
  const params = { path: { aircraft_id: aircraft.id } };
  const known = <T,>(value: T | null | undefined, say: (value: T) => string) =>
    value == null ? "–" : say(value);
  const move = (incident_id: string) =>
    answer(api.PUT("/api/v1/aircraft/{aircraft_id}/incident", { params, body: { incident_id } }));
  return (
    <Card title={aircraft.name}>
      <p class={isSilent(aircraft) ? "warning" : "info"}>
        {isSilent(aircraft) ? <TriangleAlert /> : <Drone />}{" "}
        <span>
          <Contact aircraft={aircraft} />
        </span>
      </p>
      {status?.alerts.map((alert) => (
        <p class="warning">
          <TriangleAlert /> {alert}
        </p>
      ))}
      {status && status.haze > 0 && (
        <p class="warning">
          <CloudFog /> Haze is taking {percent(status.haze)} of the contrast, so this ground counts for less.
        </p>
      )}
      {status && (
        <>
          <dl class="facts">
            <Fact name="Still aboard" value={count(status.sightings_aboard, "sighting")} />
            <Fact
              name="Height"
              value={known(status.pose?.height_above_takeoff_m, (m) => `${Math.round(m)} m`)}
            />
            <Fact name="Frames a second" value={status.frames_per_s.toFixed(1)} />
            <Fact name="Frame age" value={known(status.frame_age_s, (s) => `${s.toFixed(1)} s`)} />
            <Fact name="Temperature" value={known(status.temperature_c, (c) => `${Math.round(c)} °C`)} />
            <Fact name="Disk free" value={known(status.disk_free_bytes, size)} />
          </dl>
          <p class="quiet">
            {[status.model, status.backend].filter(Boolean).join(" on ")}, reported{" "}
            <Age time={aircraft.status_at!} />
          </p>
        </>
      )}
      <div class="row">
        <select
          aria-label={`Incident of ${aircraft.name}`}
          disabled={!may("operate")}
          value={aircraft.incident_id ?? ""}
          onChange={(event) => attempt(() => move(event.currentTarget.value))}
        >
          <option value="" disabled>
            Flies for the newest incident
          </option>
          {incidents.value.map((one) => (
            <option value={one.id} disabled={!!one.closed_at}>
              Flies for {one.name} {one.exercise && "(exercise)"}
            </option>
          ))}
        </select>
        {may("operate") && (
          <Confirm
            label="Revoke"
            question={`The station will refuse everything from ${aircraft.name}, sightings still aboard included.`}
            action={() => answer(api.DELETE("/api/v1/aircraft/{aircraft_id}", { params }))}
          />
        )}
      </div>
    </Card>
  );
}
