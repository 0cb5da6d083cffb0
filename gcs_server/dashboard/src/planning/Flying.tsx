import { Check, OctagonAlert, RadioTower, TriangleAlert, X } from "lucide-preact";
import { useState } from "preact/hooks";
import { answer, api, type Hit, type Shapes } from "../api/client";
import { Card, Confirm, Dialog, Fact } from "../parts/basics";
import { useLoaded } from "../parts/hooks";
import { CopyLine } from "../parts/sharing";
import { flying } from "../state/fleet";
import { go } from "../state/navigation";
import { causeOf } from "../state/notices";
import { may } from "../state/session";
import { LINK_LOST_S, order, troubleWith, vehicles, type Vehicle } from "../state/vehicles";
import { degrees, duration } from "../words";

const IN_FLIGHT = [
  ["pause", "Pause", "stop where it is"],
  ["resume", "Resume", "go on with the mission that it has on board"],
  ["return", "Return", "fly straight home, whatever zones lie between"],
] as const;
const RESULTS = { good: Check, doubtful: TriangleAlert, risky: OctagonAlert, failed: X };
const charge = (percent: number | null) => (percent === null ? "–" : `${percent}%`);

export function VehicleChip({ vehicle }: { vehicle: Vehicle }) {
  const { system, mode, armed, battery_percent, link_age_s } = vehicle;
  const troubled = link_age_s > LINK_LOST_S || troubleWith(vehicle);
  return (
    <button class={troubled ? "vehicle troubled" : "vehicle"} onClick={() => go("aircraft")}>
      {troubled ? <TriangleAlert /> : <RadioTower />}
      <span class="about">
        <strong>
          Vehicle {system} · {armed ? mode : "motors off"}
        </strong>
        <small>
          Battery {charge(battery_percent)} · heard {duration(1000 * link_age_s)} ago
        </small>
      </span>
    </button>
  );
}

export function VehicleCards() {
  return (
    <>
      {vehicles.value.map(({ system, mode, armed, battery_percent, link_age_s, last_seen }) => (
        <Card key={system} title={`Vehicle ${system}`}>
          {link_age_s > LINK_LOST_S && (
            <>
              <p class="warning">
                <TriangleAlert /> Silent for {duration(1000 * link_age_s)}. This is what it last said.
              </p>
              {last_seen && <CopyLine label="Last at" text={degrees(last_seen)} />}
            </>
          )}
          <dl class="facts four">
            <Fact name="Mode" value={mode} />
            <Fact name="Motors" value={armed ? "Armed" : "Off"} />
            <Fact
              name="Height"
              value={last_seen ? `${Math.max(0, Math.round(last_seen.height_above_takeoff_m))} m` : "–"}
            />
            <Fact name="Battery" value={charge(battery_percent)} />
          </dl>
          {may("operate") && (
            <div class="choices">
              {IN_FLIGHT.map(([command, label, deed]) => (
                <Confirm
                  label={label}
                  question={`Vehicle ${system} will ${deed}.`}
                  action={() => order(system, { command })}
                />
              ))}
            </div>
          )}
        </Card>
      ))}
    </>
  );
}

export function GoAndLook({ hit }: { hit: Hit }) {
  const aloft = may("operate") ? vehicles.value.filter((one) => one.armed) : [];
  return (
    <>
      {aloft.map(({ system }) => (
        <Confirm
          label={`Send vehicle ${system} to look`}
          question={`Vehicle ${system} will leave its mission, fly straight to ${hit.name} at its present height, and wait there.`}
          action={() => order(system, { command: "look", hit_id: hit.id })}
        />
      ))}
    </>
  );
}

export function FlyButton({ plan, sortie }: { plan: Shapes["PlanRow"]; sortie: number }) {
  const [open, setOpen] = useState(false);
  const [system, setSystem] = useState<number>();
  if (!may("operate") || !vehicles.value.length) return null;
  const vehicle = vehicles.value.find((one) => one.system === system) ?? vehicles.value[0];
  return (
    <>
      <button class="primary" onClick={() => (setSystem(vehicle.system), setOpen(true))}>
        Fly
      </button>
      {open && (
        <Dialog title={`Fly ${plan.name}, sortie ${sortie}`} onClose={() => setOpen(false)}>
          <select
            aria-label="Vehicle"
            value={vehicle.system}
            onChange={(event) => setSystem(Number(event.currentTarget.value))}
          >
            {vehicles.value.map((one) => (
              <option value={one.system}>Vehicle {one.system}</option>
            ))}
          </select>
          <Launch
            key={vehicle.system}
            vehicle={vehicle}
            plan_id={plan.id}
            sortie={sortie}
            onLaunched={() => setOpen(false)}
          />
        </Dialog>
      )}
    </>
  );
}

function Launch({
  vehicle,
  plan_id,
  sortie,
  onLaunched,
}: {
  vehicle: Vehicle;
  plan_id: string;
  sortie: number;
  onLaunched: () => void;
}) {
  const { system, uploaded } = vehicle;
  const [aircraft_id, setAircraftId] = useState(flying.value.length === 1 ? flying.value[0].id : null);
  const [round, setRound] = useState(0);
  const [busy, setBusy] = useState(false);
  const [problem, setProblem] = useState<string>();
  const [accepted, setAccepted] = useState<string[]>([]);
  const choice = { plan_id, sortie, aircraft_id };
  const list = useLoaded(async () => {
    const checks = await answer(
      api.POST("/api/v1/vehicles/{system}/preflight", { params: { path: { system } }, body: choice }),
    ).catch((error): Shapes["Check"][] => [{ name: "No list", result: "failed", text: causeOf(error) }]);
    return { checks, aircraft_id, round };
  }, [aircraft_id, round]);
  const checks = list?.aircraft_id === aircraft_id && list.round === round ? list.checks : undefined;
  const onBoard =
    uploaded?.plan_id === plan_id && uploaded.sortie === sortie && uploaded.aircraft_id === aircraft_id;
  const risks = checks?.flatMap((check) => (check.result === "risky" ? check.text : [])) ?? [];
  const risksAccepted = risks.every((risk) => accepted.includes(risk));
  async function give(command: "upload" | "launch") {
    setBusy(true);
    setProblem(undefined);
    try {
      await order(system, { command, choice, accepted });
      if (command === "launch") onLaunched();
    } catch (error) {
      setProblem(`The ${command} failed: ${causeOf(error)}.`);
    }
    setBusy(false);
  }
  return (
    <>
      <select
        aria-label="Agent on board"
        value={aircraft_id ?? ""}
        onChange={(event) => setAircraftId(event.currentTarget.value || null)}
      >
        <option value="">No agent on board</option>
        {flying.value.map((one) => (
          <option value={one.id}>Carries {one.name}</option>
        ))}
      </select>
      <ul class="checks" aria-label="Pre-flight list">
        {checks?.map(({ name, result, text }) => {
          const Icon = RESULTS[result];
          return (
            <li data-result={result}>
              <Icon role="img" aria-label={result} />
              <span>
                <strong>{name}</strong>: {text}
              </span>
            </li>
          );
        }) ?? <li>Asking the aircraft</li>}
      </ul>
      {risks.length > 0 && (
        <label class="check">
          <input
            type="checkbox"
            checked={risksAccepted}
            onChange={() => setAccepted(risksAccepted ? [] : risks)}
          />
          <span>I accept that a return may cross a no-fly zone. The pilot is ready to fly round it.</span>
        </label>
      )}
      {problem && (
        <p class="warning" role="alert">
          {problem}
        </p>
      )}
      <div class="row end">
        <button onClick={() => setRound(round + 1)}>Check again</button>
        {onBoard && checks?.every((check) => check.result !== "failed") && risksAccepted && !busy ? (
          <Confirm
            label="Launch"
            question={`Vehicle ${system} will start its motors and take off now. Is everybody clear?`}
            action={() => give("launch")}
          />
        ) : (
          <button class="primary" disabled={busy || onBoard} onClick={() => give("upload")}>
            {busy ? "Waiting for the aircraft" : onBoard ? "Uploaded" : "Upload"}
          </button>
        )}
      </div>
    </>
  );
}
