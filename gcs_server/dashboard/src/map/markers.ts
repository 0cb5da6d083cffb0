// What moves on the map: aircraft, teams, and the ring round the open hit.
import { computed } from "@preact/signals";
import { Marker } from "maplibre-gl";
import { located, type Point } from "../api/client";
import { teams } from "../state/feed";
import { flying, isSilent } from "../state/fleet";
import { selectedId } from "../state/hits";
import { takeOff } from "../state/planning";
import { selected } from "../state/review";
import { isPlaced, vehicles } from "../state/vehicles";
import { course } from "../words";
import type { PacedMap } from "./pacing";

type Thing = Point & { id: string; name: string; kind: string; yaw_deg?: number | null };
const SAME_AIRCRAFT_M = 40;
const [LETTER_PX, LINE_PX] = [7, 20];

function aircraft(id: string, name: string, at: Point & Pick<Thing, "yaw_deg">, live: boolean): Thing {
  const { lat, lon, yaw_deg } = at;
  return live
    ? { id, name, lat, lon, yaw_deg, kind: "aircraft" }
    : { id, name: `${name} (last heard here)`, lat, lon, yaw_deg, kind: "aircraft silent" };
}

// As text, so that the map is touched only when something has moved.
const things = computed(() => {
  const agents = flying.value.flatMap((one) =>
    one.status?.pose ? aircraft(one.id, one.name, one.status.pose, !isSilent(one)) : [],
  );
  const autopilots = vehicles.value
    .flatMap((one) =>
      one.last_seen ? aircraft(`${one.system}`, `Vehicle ${one.system}`, one.last_seen, isPlaced(one)) : [],
    )
    // An agent's own report already puts its aircraft on the map.
    .filter(
      (one) =>
        !agents.some((agent) => agent.kind === one.kind && course(agent, one).distance < SAME_AIRCRAFT_M),
    );
  const hit = selected.value;
  return JSON.stringify([
    ...(hit && located(hit)
      ? [{ lat: hit.lat, lon: hit.lon, id: "open", name: hit.name, kind: "open hit" }]
      : []),
    ...(takeOff.value
      ? [{ ...takeOff.value, id: "take-off", name: "Take-off", kind: "take-off", yaw_deg: 45 }]
      : []),
    ...teams.value.filter(located).map((team) => ({ ...team, kind: "team" })),
    ...autopilots,
    ...agents,
  ] satisfies Thing[]);
});

export function keepMarkers(map: PacedMap) {
  const markers = new Map<string, Marker>();
  function place() {
    const shown: Thing[] = JSON.parse(things.peek());
    const labels: { x: number; y: number; reach: number }[] = [];
    for (const [id, marker] of markers) {
      if (!shown.some((thing) => thing.id === id)) markers.delete(id) && marker.remove();
    }
    for (const { id, name, kind, lat, lon, yaw_deg } of shown) {
      if (!markers.has(id)) {
        const element = document.createElement("div");
        element.append(document.createElement("i"), document.createElement("span"));
        markers.set(id, new Marker({ element }).setLngLat([lon, lat]).addTo(map));
      }
      const element = markers.get(id)!.setLngLat([lon, lat]).getElement();
      element.dataset.kind = kind;
      element.style.setProperty("--yaw", `${(yaw_deg ?? 0) - map.getBearing()}deg`);
      const label = element.lastChild as HTMLElement;
      if (label.textContent !== name) label.textContent = name;
      // Names that lie on each other cannot be read, so the first has the room.
      const { x, y } = map.project([lon, lat]);
      const reach = 6 + (LETTER_PX * name.length) / 2;
      label.hidden = labels.some(
        (one) => Math.abs(one.y - y) < LINE_PX && Math.abs(one.x - x) < one.reach + reach,
      );
      if (!label.hidden) labels.push({ x, y, reach });
    }
  }
  map.follow([things], place);
  // What the user has just done shows at once.
  for (const own of [selectedId, takeOff]) own.subscribe(place);
  map.on("rotate", place);
  map.on("zoomend", place);
}
