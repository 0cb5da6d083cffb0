// Keeps everything in view until the user moves the map, and goes to the hit that is opened.
import { LngLatBounds } from "maplibre-gl";
import { located } from "../api/client";
import { footprints } from "../state/coverage";
import { incidentId, zones } from "../state/feed";
import { flying } from "../state/fleet";
import { hits } from "../state/hits";
import { focus } from "../state/navigation";
import { shownPlan } from "../state/planning";
import { fitting } from "./controls";
import { SETTLE_MS, type PacedMap } from "./pacing";
import { turnsTo } from "./world";

function extent() {
  let [west, south, east, north] = [Infinity, Infinity, -Infinity, -Infinity];
  function include(lon: number, lat: number) {
    if (west <= east) lon += turnsTo(west, lon);
    ((west = Math.min(west, lon)), (east = Math.max(east, lon)));
    ((south = Math.min(south, lat)), (north = Math.max(north, lat)));
  }
  for (const hit of hits.peek()) if (located(hit)) include(hit.lon, hit.lat);
  for (const one of footprints.peek().all) (include(one.west, one.south), include(one.east, one.north));
  for (const { status } of flying.peek()) if (status?.pose) include(status.pose.lon, status.pose.lat);
  const paths = shownPlan.peek()?.sorties.map((sortie) => sortie.path) ?? [];
  for (const [lon, lat] of [...zones.peek().map((zone) => zone.outline), ...paths].flat()) include(lon, lat);
  return west <= east ? new LngLatBounds([west, south, east, north]) : null;
}

function isOnShow(map: PacedMap, lon: number, lat: number) {
  const { x, y } = map.project([lon + turnsTo(map.getCenter().lng, lon), lat]);
  return x >= 0 && y >= 0 && x < map.getContainer().clientWidth && y < map.getContainer().clientHeight;
}

export function keepCamera(map: PacedMap) {
  let fitted = false;
  function fit(force: boolean) {
    const bounds = fitting.peek() && map.getContainer().clientWidth && extent();
    if (!bounds) return;
    if (fitted && !force && bounds.toArray().every(([lon, lat]) => isOnShow(map, lon, lat))) return;
    const animate = fitted && map.drawsSmoothly();
    map.fitBounds(bounds, { padding: 28, maxZoom: 18.5, animate, duration: 600, linear: true });
    fitted = true;
  }
  map.follow([hits, footprints, zones, shownPlan, flying], () => fit(false));
  map.on("resize", () => fit(true));
  fitting.subscribe(() => fit(true));
  incidentId.subscribe(() => ((fitted = false), (fitting.value = true)));
  map.on("movestart", (event) => event.originalEvent && (fitting.value = false));

  // Only once the reviewer has paused, so that the next picture is drawn before the map is.
  let timer: number | undefined;
  focus.subscribe((place) => {
    clearTimeout(timer);
    if (!place) return;
    timer = setTimeout(() => {
      if (isOnShow(map, place.lon, place.lat) && map.getZoom() >= 16) return;
      fitting.value = false;
      map.jumpTo({ center: [place.lon, place.lat], zoom: Math.max(map.getZoom(), 17.5) });
    }, SETTLE_MS);
  });
}
