import { answer, api, forIncident, type Shapes } from "../api/client";
import { Card, LineForm, Sheet } from "../parts/basics";
import { incident, incidentId, incidents } from "../state/feed";
import { attempt } from "../state/notices";
import { may } from "../state/session";
import { clock } from "../words";

export function IncidentPage() {
  return (
    <Sheet title="Incident">
      <div class="cards">
        <Incidents />
      </div>
    </Sheet>
  );
}

function Incidents() {
  const edit = (body: Shapes["IncidentEdit"]) =>
    answer(api.PATCH("/api/v1/incidents/{incident_id}", { ...forIncident(incidentId.value!), body }));
  async function start(name: string, form: FormData) {
    const body = { name, exercise: form.has("exercise"), move_aircraft: form.has("move") };
    incidentId.value = (await answer(api.POST("/api/v1/incidents", { body }))).id;
  }
  const closed = !!incident.value?.closed_at;
  return (
    <Card title="Incidents">
      <ul class="list">
        {incidents.value.map((one) => (
          <li key={one.id}>
            <button
              class="hit"
              aria-current={one.id === incidentId.value}
              onClick={() => (incidentId.value = one.id)}
            >
              <span class="about">
                <strong>{one.name}</strong>
                <small>
                  {one.closed_at ? `Closed ${clock(one.closed_at)}` : `Opened ${clock(one.opened_at)}`}
                </small>
              </span>
              {one.exercise && <span class="chip exercise">Exercise</span>}
              {one.waiting > 0 && <span class="chip waiting">{one.waiting} to review</span>}
            </button>
          </li>
        ))}
      </ul>
      {may("operate") && (
        <>
          <LineForm label="A new name for this incident" button="Rename" action={(name) => edit({ name })} />
          <button onClick={() => attempt(() => edit({ closed: !closed }))}>
            {closed ? "Reopen" : "Close"} this incident
          </button>
          <h3>Open another</h3>
          <LineForm label="Name of a new incident" button="Open" action={start}>
            <label class="check">
              <input type="checkbox" name="exercise" /> Exercise
            </label>
            <label class="check">
              <input type="checkbox" name="move" defaultChecked /> Move all aircraft to it
            </label>
          </LineForm>
        </>
      )}
    </Card>
  );
}
