import { useState } from "preact/hooks";
import { answer, api, type Shapes } from "../api/client";
import { Dialog } from "../parts/basics";
import { causeOf } from "../state/notices";
import { shownPlan, takeOff } from "../state/planning";
import { remembered } from "../state/preferences";
import { isPlaced, vehicles } from "../state/vehicles";

type Settings = Shapes["PlanSettings"];
const FIELDS: [name: keyof Settings, label: string, whenEmpty?: string][] = [
  ["obstacle_height_m", "Highest obstacle, m", "20 over terrain"],
  ["ceiling_m", "Ceiling, m", "120"],
  ["width_px", "Picture width, px"],
  ["height_px", "Picture height, px"],
  ["horizontal_fov_deg", "Camera's view across, degrees"],
  ["person_px", "A person's length, px", "As the model needs"],
  ["height_m", "Height, m", "Automatic"],
  ["speed_m_s", "Speed, m/s", "8"],
  ["endurance_min", "Battery, minutes", "20"],
  ["aircraft", "Aircraft", "1"],
  ["bearing_deg", "Lanes' bearing, degrees", "Fewest turns"],
  ["width_m", "Corridor or square, m", "Automatic"],
];
/** The aircraft stays the same from one search to the next. Obstacles belong to one zone. */
const lastUsed = remembered<Partial<Settings> & { zoneId?: string }>("plan-settings", {
  width_px: 1920,
  height_px: 1080,
  horizontal_fov_deg: 70,
});

/** The point chosen on the map, or else where the one vehicle on the ground stands. */
function start(): { home: number[] | null; told: string } {
  const grounded = vehicles.value.filter((one) => !one.armed && isPlaced(one));
  const place = takeOff.value ?? (grounded.length === 1 ? grounded[0].last_seen : null);
  if (!place) return { home: null, told: "To choose the take-off point, first click the map." };
  const where = takeOff.value
    ? "at the take-off point on the map"
    : `where vehicle ${grounded[0].system} stands`;
  return { home: [place.lat, place.lon], told: `The flight starts ${where}.` };
}

async function makePlan(zone_id: string, settings: Partial<Settings>) {
  const body = { ...settings, home: start().home ?? settings.home } as Settings;
  shownPlan.value = await answer(
    api.POST("/api/v1/zones/{zone_id}/plans", { params: { path: { zone_id } }, body }),
  );
  lastUsed.value = { ...body, zoneId: zone_id };
}

/** With the settings of the zone's last plan, if this browser made it. Says whether it did. */
export async function planGaps(zoneId: string) {
  const { zoneId: plannedId, ...settings } = lastUsed.value;
  if (plannedId !== zoneId) return false;
  await makePlan(zoneId, { ...settings, gaps_only: true });
  return true;
}

export function PlanForm({
  zone,
  gapsOnly,
  onClose,
}: {
  zone: Shapes["ZoneRow"];
  gapsOnly: boolean;
  onClose: () => void;
}) {
  const [problem, setProblem] = useState<string>();
  const [busy, setBusy] = useState(false);
  const before = {
    ...lastUsed.value,
    ...(lastUsed.value.zoneId !== zone.id && { obstacle_height_m: null, bearing_deg: null }),
  };
  async function submit(event: SubmitEvent) {
    event.preventDefault();
    const form = new FormData(event.currentTarget as HTMLFormElement);
    const numbers = Object.fromEntries(
      FIELDS.filter(([name]) => form.get(name)).map(([name]) => [name, Number(form.get(name))]),
    );
    const pattern = form.get("pattern") as Settings["pattern"] | "gaps";
    setBusy(true);
    try {
      await makePlan(zone.id, { ...numbers, ...(pattern === "gaps" ? { gaps_only: true } : { pattern }) });
      onClose();
    } catch (error) {
      setProblem(`No plan: ${causeOf(error)}.`);
      setBusy(false);
    }
  }
  return (
    <Dialog title={`Search ${zone.name}`} onClose={onClose}>
      <form class="fields" onSubmit={submit}>
        <p class="quiet">
          With no terrain model, give the highest ground, tree or mast above take-off. {start().told}
        </p>
        {FIELDS.filter(([name]) => name !== (zone.form === "polygon" ? "width_m" : "bearing_deg")).map(
          ([name, label, whenEmpty]) => (
            <label>
              {label}
              <input
                name={name}
                type="number"
                step="any"
                min="0"
                required={!whenEmpty}
                placeholder={whenEmpty}
                defaultValue={`${before[name] ?? ""}`}
              />
            </label>
          ),
        )}
        {zone.form === "polygon" && (
          <label>
            Pattern
            <select name="pattern">
              <option value="sweep">Parallel sweep</option>
              <option value="square">Expanding square</option>
              <option value="line">Along the outline</option>
              <option value="gaps" selected={gapsOnly}>
                Only the gaps
              </option>
            </select>
          </label>
        )}
        {problem && (
          <p class="warning" role="alert">
            {problem}
          </p>
        )}
        <button class="primary" disabled={busy}>
          Make the plan
        </button>
      </form>
    </Dialog>
  );
}
