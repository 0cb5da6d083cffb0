import { Drone, Focus, Layers, MapPinOff, Pentagon, ScanSearch, Undo2, X } from "lucide-preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { answer, api, forIncident, type Shapes } from "../api/client";
import { AircraftChip } from "../pages/Aircraft";
import { Dialog, Empty, IconButton, LineForm } from "../parts/basics";
import { CopyLine } from "../parts/sharing";
import { VehicleChip } from "../planning/Flying";
import { incidentId, loaded, maps } from "../state/feed";
import { pause } from "../state/pause";
import { flying } from "../state/fleet";
import { go, page, spot } from "../state/navigation";
import { failure } from "../state/notices";
import { takeOff } from "../state/planning";
import { onPhone } from "../state/preferences";
import { may } from "../state/session";
import { vehicles } from "../state/vehicles";
import { COVERAGE, degrees, ZONES } from "../words";
import { clicked, draft, fitting, hiddenLayers, LAYERS, onlineMap, OPENSTREETMAP } from "./controls";
import { PINS } from "./style";

export function MapPanel() {
  const container = useRef<HTMLDivElement>(null);
  const [failed, setFailed] = useState(false);
  const [choosing, setChoosing] = useState(false);
  const everLoaded = useRef(false);
  const started = (everLoaded.current ||= loaded.value);
  useEffect(() => {
    if (!started) return;
    // The list and the first picture come first.
    pause(400)
      .then(() => Promise.all([import("./draw"), document.fonts.load("12px 'Inter Variable'")]))
      .then(([{ showMap }]) => showMap(container.current!))
      .catch(() => setFailed(true));
  }, [started]);
  return (
    <section class="map" aria-label="Map of the incident">
      <div class="canvas" ref={container} />
      {failed && (
        <Empty icon={MapPinOff} title="The map cannot be drawn">
          It needs a browser with WebGL 2. Everything else works without it.
        </Empty>
      )}
      <Credit />
      <Aloft />
      <div class="tools">
        <IconButton
          icon={Focus}
          label="Keep everything in view"
          pressed={fitting.value}
          onClick={() => (fitting.value = !fitting.value)}
        />
        <IconButton icon={Layers} label="Layers and key" onClick={() => setChoosing(true)} />
        {may("review") && (
          <IconButton
            icon={Pentagon}
            label="Draw a zone"
            pressed={!!draft.value}
            onClick={() => (draft.value = draft.value ? null : [])}
          />
        )}
      </div>
      {draft.value ? <ZoneForm outline={draft.value} /> : <Spot />}
      {choosing && <LayerChoice onClose={() => setChoosing(false)} />}
    </section>
  );
}

/** The banners name any that are in trouble, so a large fleet needs only a way to its page. */
function Aloft() {
  const chips = [
    ...vehicles.value.map((one) => <VehicleChip key={one.system} vehicle={one} />),
    ...flying.value.map((one) => <AircraftChip key={one.id} aircraft={one} />),
  ];
  return (
    <div class="aloft">
      {chips.length <= (onPhone.value ? 4 : 6) ? (
        chips
      ) : (
        <button onClick={() => go("aircraft")}>
          <Drone /> {Math.max(vehicles.value.length, flying.value.length)} aircraft
        </button>
      )}
    </div>
  );
}

function Credit() {
  const credits = [
    onlineMap.value === OPENSTREETMAP && "© OpenStreetMap contributors",
    ...maps.value.map((one) => !hiddenLayers.value.includes(one.id) && one.attribution),
  ].filter(Boolean);
  return credits.length ? <p class="credit">{credits.join(" · ")}</p> : null;
}

function Spot() {
  const place = clicked.value;
  if (!place) return null;
  return (
    <div class="over-map">
      <CopyLine label="Here" text={degrees(place)} />
      <div class="row">
        <button onClick={() => ((spot.value = place), go("frames"))}>
          <ScanSearch /> Pictures of this spot
        </button>
        {page.value === "plan" && may("operate") && (
          <button onClick={() => ((takeOff.value = place), (clicked.value = null))}>Take off here</button>
        )}
        <span class="spacer" />
        <IconButton icon={X} label="Close" onClick={() => (clicked.value = null)} />
      </div>
    </div>
  );
}

function ZoneForm({ outline }: { outline: number[][] }) {
  async function save(name: string, fields: FormData) {
    const [kind, line] = (fields.get("kind") as string).split(" ");
    const form = outline.length === 1 ? "point" : outline.length === 2 || line ? "line" : "polygon";
    const body = { name, outline, kind, form } as Shapes["NewZone"];
    await answer(
      api.POST("/api/v1/incidents/{incident_id}/zones", { ...forIncident(incidentId.value!), body }),
    );
    draft.value = null;
    if (kind === "no_fly" && vehicles.value.some((one) => one.armed))
      failure.value = `An aircraft that is already flying knows nothing of ${name}. Pause it if it may go there.`;
  }
  const kinds =
    outline.length > 2
      ? { ...ZONES, "search line": "Search along this line" }
      : { search: outline.length > 1 ? "Search along this line" : "Search around this point" };
  return (
    <div class="over-map">
      <div class="row">
        <p class="spacer">Click each corner on the map.</p>
        <IconButton
          icon={Undo2}
          label="Take back the last corner"
          disabled={!outline.length}
          onClick={() => (draft.value = draft.value!.slice(0, -1))}
        />
        <IconButton icon={X} label="Stop drawing" onClick={() => (draft.value = null)} />
      </div>
      {outline.length > 0 && (
        <LineForm label="Name of the zone" button="Save" action={save}>
          <select name="kind" aria-label="Kind of zone">
            {Object.entries(kinds).map(([kind, label]) => (
              <option value={kind} disabled={kind === "no_fly" && !may("operate")}>
                {label}
              </option>
            ))}
          </select>
        </LineForm>
      )}
    </div>
  );
}

function Legend() {
  return (
    <ul class="legend">
      {Object.values(PINS)
        .reverse()
        .map(({ colour, mark, label }) => (
          <li>
            <svg viewBox="0 0 24 24" aria-hidden="true">
              <circle cx="12" cy="12" r="11" fill={colour} />
              <path d={mark} />
            </svg>
            {label}
          </li>
        ))}
      {Object.entries({ ...COVERAGE, haze: "Seen through haze" })
        .slice(1)
        .map(([state, label]) => (
          <li>
            <i data-state={state} /> {label}
          </li>
        ))}
    </ul>
  );
}

function LayerChoice({ onClose }: { onClose: () => void }) {
  const hidden = hiddenLayers.value;
  const toggle = (name: string) =>
    (hiddenLayers.value = hidden.includes(name) ? hidden.filter((one) => one !== name) : [...hidden, name]);
  return (
    <Dialog title="Layers and key" onClose={onClose}>
      <div>
        {[...Object.entries(LAYERS), ...maps.value.map(({ id, name }) => [id, name])].map(([name, label]) => (
          <label class="check">
            <input type="checkbox" checked={!hidden.includes(name)} onChange={() => toggle(name)} /> {label}
          </label>
        ))}
        <label class="check">
          <input
            type="checkbox"
            checked={!!onlineMap.value}
            onChange={() => (onlineMap.value = onlineMap.value ? null : OPENSTREETMAP)}
          />
          Online map, which tells its provider where you look
        </label>
      </div>
      {onlineMap.value && (
        <input
          type="url"
          aria-label="Tile address of the online map"
          value={onlineMap.value}
          onChange={(event) => (onlineMap.value = event.currentTarget.value || null)}
        />
      )}
      <Legend />
      <p class="quiet">
        Tinted ground was in a frame that the detector searched. That does not prove it empty.
      </p>
    </Dialog>
  );
}
