// The map is given only the pins that can be told apart in its view, so its cost does not grow with the hits.
import type { Feature } from "geojson";
import { located, type Hit, type Point } from "../api/client";
import { hits } from "../state/hits";
import { stateOf } from "../words";
import { hiddenLayers } from "./controls";
import { feature } from "./features";
import type { PacedMap } from "./pacing";
import { PINS, PINS_FROM_ZOOM } from "./style";
import { turnsTo, worldX, worldY } from "./world";

const METRES_A_PIXEL_AT_ZOOM_20 = 40_075_017 / 512 / 2 ** 20;
/** A dot's radius, so that one that is left out would have been mostly under another. */
const CELL_PX = 4;

export function keepPins(map: PacedMap, draw: (pins: Feature[]) => void) {
  let drawn: Hit[] = [];
  function show() {
    const wanted = pinsInView(map);
    if (wanted.length === drawn.length && wanted.every((hit, place) => hit === drawn[place])) return;
    drawn = wanted;
    draw(wanted.map(pin));
  }
  map.follow([hits, hiddenLayers], show);
  map.on("moveend", show);
}

function pinsInView(map: PacedMap) {
  // With half a view to spare on each side, for dragging.
  const [west, south, east, north] = map.getBounds().toArray().flat();
  const [lon, lat, wide, high] = [(west + east) / 2, (south + north) / 2, east - west, north - south];
  const cells = (512 / CELL_PX) * 2 ** Math.round(map.getZoom());
  const areDots = map.getZoom() < PINS_FROM_ZOOM;
  const showsDismissed = !hiddenLayers.peek().includes("dismissed");
  const taken = { waiting: new Set<number>(), not_person: new Set<number>() };
  return hits.peek().filter((hit): hit is Hit & Point => {
    if (!located(hit) || Math.abs(hit.lat - lat) > high) return false;
    if (Math.abs(hit.lon + turnsTo(lon, hit.lon) - lon) > wide) return false;
    const { tone } = stateOf(hit);
    if (tone === "not_person" && !showsDismissed) return false;
    if (!areDots || (tone !== "waiting" && tone !== "not_person")) return true;
    // The list is best first, so the best of a cell stands for it.
    const cell = Math.floor(worldX(hit.lon) * cells) * cells + Math.floor(worldY(hit.lat) * cells);
    return !taken[tone].has(cell) && !!taken[tone].add(cell);
  });
}

function pin(hit: Hit & Point) {
  const { tone } = stateOf(hit);
  const radius = hit.radius_m! / METRES_A_PIXEL_AT_ZOOM_20 / Math.cos((hit.lat * Math.PI) / 180);
  const { colour, order } = PINS[tone];
  return feature(
    { type: "Point", coordinates: [hit.lon, hit.lat] },
    { id: hit.id, name: hit.name, tone, radius, colour, order },
  );
}
