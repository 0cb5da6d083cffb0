import { useState } from "preact/hooks";
import { answer, api, Refusal, type Shapes } from "../api/client";
import { Dialog } from "../parts/basics";
import { shownPlan, takeOff } from "../state/planning";
import { remembered } from "../state/preferences";

type Settings = Shapes["PlanSettings"];
const FIELDS: [name: keyof Settings, label: string, whenEmpty?: string][] = [
  ["width_px", "Picture width, px"],
  ["height_px", "Picture height, px"],
  ["horizontal_fov_deg", "View across, degrees"],
  ["person_px", "A person's length, px", "For the model"],
  ["height_m", "Height, m", "To suit that"],
  ["obstacle_height_m", "Highest obstacle, m", "Needs terrain"],
  ["ceiling_m", "Ceiling, m", "120"],
  ["speed_m_s", "Speed, m/s", "8"],
  ["endurance_min", "Battery, minutes", "20"],
  ["aircraft", "Aircraft", "1"],
  ["width_m", "Corridor or square, m", "Automatic"],
];
/** The aircraft stays the same from one search to the next. Obstacles belong to one zone. */
const lastUsed = remembered<Partial<Settings> & { zoneId?: string }>("plan-settings", {
  width_px: 1920,
  height_px: 1080,
  horizontal_fov_deg: 70,
});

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
  const before = { ...lastUsed.value, ...(lastUsed.value.zoneId !== zone.id && { obstacle_height_m: null }) };
  async function submit(event: SubmitEvent) {
    event.preventDefault();
    const form = new FormData(event.currentTarget as HTMLFormElement);
    const numbers = Object.fromEntries(
      FIELDS.filter(([name]) => form.get(name)).map(([name]) => [name, Number(form.get(name))]),
    );
    const home = takeOff.value && [takeOff.value.lat, takeOff.value.lon];
    const body = { ...numbers, home, pattern: form.get("pattern") || null, gaps_only: gapsOnly } as Settings;
    lastUsed.value = { ...numbers, zoneId: zone.id };
    setBusy(true);
    try {
      shownPlan.value = await answer(
        api.POST("/api/v1/zones/{zone_id}/plans", { params: { path: { zone_id: zone.id } }, body }),
      );
      onClose();
    } catch (error) {
      setProblem(`No plan: ${error instanceof Refusal ? error.message : "the station cannot be reached"}.`);
      setBusy(false);
    }
  }
  return (
    <Dialog title={`${gapsOnly ? "Gaps in" : "Search"} ${zone.name}`} onClose={onClose}>
      <form class="fields" onSubmit={submit}>
        {FIELDS.filter(([name]) => name !== "width_m" || zone.form !== "polygon").map(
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
        {!gapsOnly && zone.form === "polygon" && (
          <label>
            Pattern
            <select name="pattern">
              <option value="sweep">Parallel sweep</option>
              <option value="square">Expanding square</option>
              <option value="line">Along the outline</option>
            </select>
          </label>
        )}
        <p class="quiet">
          With no terrain model, give the highest ground, tree or mast above take-off.{" "}
          {takeOff.value
            ? "The flight starts at the take-off point on the map."
            : "To choose the take-off point, first click the map."}
        </p>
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
