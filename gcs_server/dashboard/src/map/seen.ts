// Footprints are painted on tiles as they come. Drawn as shapes, a day's would cost more with every frame.
import { signal } from "@preact/signals";
import { addProtocol } from "maplibre-gl";
import { footprints, type Footprint } from "../state/coverage";
import { pause } from "../state/pause";
import { dark } from "../state/preferences";
import type { PacedMap } from "./pacing";
import { backdrop, hazeDots, PAINTED, PAINTED_PROTOCOL, type PaintedName } from "./style";
import { turnsTo, worldX, worldY } from "./world";

type Pen = OffscreenCanvasRenderingContext2D;
type Tile = { of: readonly Footprint[]; dark: boolean; painted: number; pen?: Pen };
const SHARPNESS = Math.min(2, Math.round(devicePixelRatio) || 1);
const SIDE_PX = 256;
const TILES_KEPT = 120;
const AT_A_TIME = 2000;

const BRUSHES: Record<PaintedName, { takes: (one: Footprint) => boolean; dip: (pen: Pen) => void }> = {
  // Opaque, so that ground under a hundred frames looks no more searched than ground under one.
  seen: { takes: (one) => one.quality > 0, dip: (pen) => (pen.fillStyle = backdrop(dark.peek()).seen) },
  haze: {
    takes: (one) => one.haze > 0,
    dip: (pen) => (pen.fillStyle = pen.createPattern(hazeDots(), "repeat")!),
  },
  footprints: { takes: () => true, dip: (pen) => (pen.strokeStyle = "#22b8e68c") },
};
/** The one that was used longest ago comes first. */
const tiles = new Map<string, Tile>();

addProtocol(PAINTED_PROTOCOL, async ({ url }) => {
  const [name, zoom, x, y] = url.split("/").slice(2);
  const { all } = footprints.peek();
  const kept = tiles.get(url);
  const tile =
    kept?.of === all && kept.dark === dark.peek() ? kept : { of: all, dark: dark.peek(), painted: 0 };
  tiles.delete(url);
  tiles.set(url, tile);
  if (tiles.size > TILES_KEPT) tiles.delete(tiles.keys().next().value!);
  while (paintSome(tile, name as PaintedName, 2 ** +zoom, +x, +y)) await pause(0);
  return { data: tile.pen ? await createImageBitmap(tile.pen.canvas) : new ArrayBuffer() };
});

/** Returns whether any are left. */
function paintSome(tile: Tile, name: PaintedName, across: number, x: number, y: number) {
  const [west, east] = [x, x + 1].map((edge) => (edge / across - 0.5) * 360);
  const [north, south] = [y, y + 1].map(
    (edge) => (Math.atan(Math.sinh(Math.PI * (1 - (2 * edge) / across))) * 180) / Math.PI,
  );
  for (let room = AT_A_TIME; room && tile.painted < tile.of.length;) {
    const one = tile.of[tile.painted++];
    const turn = turnsTo((west + east) / 2, one.west);
    if (one.west + turn > east || one.east + turn < west || one.south > north || one.north < south) continue;
    if (!BRUSHES[name].takes(one)) continue;
    const pen = (tile.pen ??= newPen(name));
    pen.beginPath();
    for (const [lon, lat] of one.outline)
      pen.lineTo((worldX(lon + turn) * across - x) * SIDE_PX, (worldY(lat) * across - y) * SIDE_PX);
    pen.closePath();
    pen[name === "footprints" ? "stroke" : "fill"]();
    room--;
  }
  return tile.painted < tile.of.length;
}

function newPen(name: PaintedName) {
  const side = SIDE_PX * SHARPNESS;
  const pen = new OffscreenCanvas(side, side).getContext("2d", { willReadFrequently: true })!;
  pen.scale(SHARPNESS, SHARPNESS);
  BRUSHES[name].dip(pen);
  return pen;
}

/** `setEmpty` is told of each source whether it has anything to show. */
export function keepSeen(map: PacedMap, setEmpty: (name: PaintedName, empty: boolean) => void) {
  const retries = signal(0);
  map.follow([footprints, dark, retries], () => {
    for (const name of PAINTED) {
      setEmpty(name, !footprints.peek().all.some(BRUSHES[name].takes));
      // They queue behind other pictures, and would pile up there.
      if (map.isSourceLoaded(name)) map.refreshTiles(name);
      else retries.value++;
    }
  });
}
