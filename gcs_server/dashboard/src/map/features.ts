// The incident as GeoJSON.
import type { Feature, Geometry, Position } from "geojson";
import type { LngLatBounds } from "maplibre-gl";
import type { Shapes } from "../api/client";
import type { Footprint } from "../state/coverage";
import { turnsTo } from "./world";

const GAP_BETWEEN_FLIGHTS_MS = 120_000;
/** About a metre. */
const STRAIGHT_DEG = 1e-5;

export const feature = (geometry: Geometry, properties = {}): Feature => ({
  type: "Feature",
  geometry,
  properties,
});
export const polygon = (outline: Position[], properties = {}) =>
  feature({ type: "Polygon", coordinates: [[...outline, outline[0]]] }, properties);
export const line = (coordinates: Position[]) => feature({ type: "LineString", coordinates });

/** Without the points that lie straight on from those before, which on a search lane is nearly all. */
function bendsOf(places: Position[]) {
  const path = places.map(([lon, lat]) => [lon + turnsTo(places[0][0], lon), lat]);
  const bends = [path[0]];
  let [east, north, reached] = [0, 0, 0];
  for (let index = 1; index < path.length; index++) {
    const [x, y] = [path[index][0] - bends.at(-1)![0], path[index][1] - bends.at(-1)![1]];
    const along = x * east + y * north;
    if (!reached) {
      reached = Math.hypot(x, y);
      if (reached) [east, north] = [x / reached, y / reached];
    } else if (along >= reached && Math.abs(x * north - y * east) < STRAIGHT_DEG) reached = along;
    else (bends.push(path[--index]), (reached = 0));
  }
  return [...bends, path.at(-1)!];
}

export const lines = (stretches: Position[][]) =>
  stretches.filter((one) => one.length > 1).map((one) => line(bendsOf(one)));

export function zoneFeatures({ name, kind, form, outline, holes = [] }: Shapes["ZoneRow"]) {
  const rings = [outline, ...holes].map((ring) => [...ring, ring[0]]);
  const shapes: Record<typeof form, Geometry> = {
    polygon: { type: "Polygon", coordinates: rings },
    line: { type: "LineString", coordinates: outline },
    point: { type: "Point", coordinates: outline[0] },
  };
  const northmost = outline.reduce((best, corner) => (corner[1] > best[1] ? corner : best));
  const label = kind === "search" ? name : `${name} (${kind.replace("_", "-")})`;
  return [
    feature(shapes[form], { kind }),
    feature({ type: "Point", coordinates: northmost }, { kind, label }),
  ];
}

/** Each in time order. */
export function byAircraft(footprints: readonly Footprint[]) {
  const flown = new Map<string, Footprint[]>();
  for (const one of footprints) flown.get(one.aircraft_id)?.push(one) ?? flown.set(one.aircraft_id, [one]);
  for (const own of flown.values()) own.sort((a, b) => a.ms - b.ms);
  return flown;
}

/** Broken where frames are missing: a straight line there would be a guess. */
export function trackFeatures(flown: Footprint[]) {
  const gaps = Float64Array.from(flown, (one, index) => one.ms - flown[Math.max(0, index - 1)].ms);
  const longest = Math.min(GAP_BETWEEN_FLIGHTS_MS, Math.max(3000, 4 * gaps.toSorted()[gaps.length >> 1]));
  const stretches: Position[][] = [[]];
  flown.forEach(({ camera }, index) =>
    gaps[index] > longest ? stretches.push([camera]) : stretches.at(-1)!.push(camera),
  );
  return lines(stretches);
}

export function gridFeatures(bounds: LngLatBounds) {
  const [west, south, east, north] = bounds.toArray().flat();
  const [wide, high] = [east - west, north - south];
  const ticks = (from: number, span: number) => {
    const power = 10 ** Math.floor(Math.log10(span / 3));
    const step = [5, 2, 1].map((factor) => factor * power).find((one) => one <= span / 3)!;
    const first = Math.floor((from - span) / step);
    return Array.from({ length: Math.ceil((3 * span) / step) }, (_, index) => {
      const at = (first + index) * step;
      return { at, text: Math.abs(at).toFixed(Math.max(0, -Math.log10(power))) };
    });
  };
  const point = (coordinates: Position, label: string) => feature({ type: "Point", coordinates }, { label });
  if (!(wide > 0 && high > 0)) return [];
  return [
    ...ticks(west, wide).flatMap(({ at, text }) => [
      line([
        [at, Math.max(-85, south - high)],
        [at, Math.min(85, north + high)],
      ]),
      point([at, south], `${text}°${at < 0 ? "W" : "E"}`),
    ]),
    ...ticks(south, high)
      .filter(({ at }) => Math.abs(at) < 85)
      .flatMap(({ at, text }) => [
        line([
          [west - wide, at],
          [east + wide, at],
        ]),
        point([west, at], `${text}°${at < 0 ? "S" : "N"}`),
      ]),
  ];
}
