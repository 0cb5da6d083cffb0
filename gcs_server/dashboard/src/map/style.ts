// The map's layers, bottom first. Nothing here comes from the network: labels use the page's own font.
import type {
  ExpressionSpecification,
  LayerSpecification,
  StyleSpecification,
  SymbolLayerSpecification,
} from "maplibre-gl";
import type { Tone } from "../words";

export const SOURCES = [
  "grid",
  "tracks",
  "flown",
  "views",
  "coverage",
  "plan",
  "zones",
  "draft",
  "hits",
] as const;
export type SourceName = (typeof SOURCES)[number];
/** Their tiles are painted by the page, from footprints. */
export const PAINTED = ["seen", "haze", "footprints"] as const;
export type PaintedName = (typeof PAINTED)[number];
export const PAINTED_PROTOCOL = "painted";
const painted = (id: PaintedName): LayerSpecification => ({
  id,
  type: "raster",
  source: id,
  paint: { "raster-fade-duration": 0 },
});
const FONT = ["Inter Variable"];

export const PINS: Record<Tone, { colour: string; mark: string; order: number; label: string }> = {
  not_person: { colour: "#66707c", mark: "M9 9l6 6M15 9l-6 6", order: 0, label: "Not a person" },
  rescuer: { colour: "#1d6fd8", mark: "M12 8v8M8 12h8", order: 1, label: "Rescuer" },
  done: { colour: "#15803d", mark: "M8 12.500l3 3l5-6", order: 2, label: "Dealt with" },
  unsure: {
    colour: "#8b46d9",
    mark: "M9.500 9.500a2.500 2.500 0 1 1 3.500 2.300q-1 .5-1 1.400M12 16.500v.1",
    order: 3,
    label: "Unsure",
  },
  waiting: { colour: "#e8700a", mark: "M12 7.500v5.500M12 16.500v.1", order: 4, label: "To review" },
  person: {
    colour: "#d91f2c",
    mark: "M12 6.500v.5M8.500 10.500h7M12 10.500v3l-2 4M12 13.500l2 4",
    order: 5,
    label: "Person",
  },
};

export const backdrop = (dark: boolean) =>
  dark
    ? { land: "#10151c", seen: "#1b2f3a", grid: "#2c3643", text: "#93a1b3" }
    : { land: "#e6e9e6", seen: "#c9e0e6", grid: "#c3c9cb", text: "#525d69" };

const radiusAtZoom: ExpressionSpecification = [
  "interpolate",
  ["exponential", 2],
  ["zoom"],
  0,
  ["/", ["get", "radius"], 2 ** 20],
  20,
  ["get", "radius"],
  24,
  ["*", ["get", "radius"], 16],
];
const zoneColour: ExpressionSpecification = [
  "match",
  ["get", "kind"],
  "staging",
  "#3b8bf0",
  "no_fly",
  "#e5322d",
  "search",
  "#e0409a",
  "#4f9a3c",
];
export const PINS_FROM_ZOOM = 15;
export const HIT_LAYERS = ["hit-dots", "hits-afar", "hits"];
const isCommon: ExpressionSpecification = ["in", ["get", "tone"], ["literal", ["waiting", "not_person"]]];
const pin: SymbolLayerSpecification["layout"] = {
  "icon-image": ["get", "tone"],
  "icon-size": ["interpolate", ["linear"], ["zoom"], 13, 0.7, 17, ["step", ["get", "order"], 0.75, 2, 1]],
  "icon-allow-overlap": true,
  "icon-ignore-placement": true,
  "symbol-sort-key": ["get", "order"],
};
const label = { "text-color": "#fff", "text-halo-color": "#11161d", "text-halo-width": 1.6 };

export function mapStyle(dark: boolean): StyleSpecification {
  const colours = backdrop(dark);
  const layers: LayerSpecification[] = [
    { id: "land", type: "background", paint: { "background-color": colours.land } },
    painted("seen"),
    { id: "grid", type: "line", source: "grid", paint: { "line-color": colours.grid } },
    {
      id: "grid-labels",
      type: "symbol",
      source: "grid",
      filter: ["has", "label"],
      layout: {
        "text-field": ["get", "label"],
        "text-font": FONT,
        "text-size": 11,
        "text-anchor": "bottom-left",
        "text-offset": [0.4, -0.2],
      },
      paint: { "text-color": colours.text },
    },
    painted("haze"),
    painted("footprints"),
    {
      id: "coverage",
      type: "fill",
      source: "coverage",
      filter: ["!=", ["get", "state"], "searched"],
      paint: { "fill-pattern": ["get", "state"] },
    },
    {
      id: "zone-fill",
      type: "fill",
      source: "zones",
      filter: ["all", ["==", ["geometry-type"], "Polygon"], ["!=", ["get", "kind"], "search"]],
      paint: { "fill-color": zoneColour, "fill-opacity": 0.25 },
    },
    {
      id: "zone-casing",
      type: "line",
      source: "zones",
      paint: { "line-color": "#fff", "line-width": 4.5, "line-opacity": 0.75 },
    },
    {
      id: "zones",
      type: "line",
      source: "zones",
      paint: { "line-color": zoneColour, "line-width": 2.5, "line-dasharray": [3, 1.5] },
    },
    {
      id: "zone-points",
      type: "circle",
      source: "zones",
      filter: ["all", ["==", ["geometry-type"], "Point"], ["!", ["has", "label"]]],
      paint: { "circle-color": zoneColour, "circle-radius": 7 },
    },
    {
      id: "plan-casing",
      type: "line",
      source: "plan",
      layout: { "line-join": "round" },
      paint: { "line-color": "#11161d", "line-width": 4.5 },
    },
    {
      id: "plan",
      type: "line",
      source: "plan",
      layout: { "line-join": "round" },
      paint: { "line-color": "#fff", "line-width": 2.2 },
    },
    {
      id: "zone-labels",
      type: "symbol",
      source: "zones",
      filter: ["has", "label"],
      layout: {
        "text-offset": [0, -1.2],
        "text-allow-overlap": ["step", ["zoom"], false, 16, true],
        "text-field": ["get", "label"],
        "text-font": FONT,
        "text-size": 12,
      },
      paint: label,
    },
    {
      id: "track-casing",
      type: "line",
      source: "tracks",
      minzoom: PINS_FROM_ZOOM - 1,
      layout: { "line-join": "bevel" },
      paint: { "line-color": "#06222e", "line-width": 4, "line-opacity": 0.35 },
    },
    {
      id: "tracks",
      type: "line",
      source: "tracks",
      layout: { "line-join": "bevel" },
      paint: { "line-color": "#3fd0fa", "line-width": ["interpolate", ["linear"], ["zoom"], 11, 1, 14, 1.8] },
    },
    {
      id: "flown",
      type: "line",
      source: "flown",
      layout: { "line-join": "round" },
      paint: { "line-color": "#0a87b3", "line-width": 1.8, "line-dasharray": [1, 1.5] },
    },
    {
      id: "views",
      type: "line",
      source: "views",
      paint: { "line-color": "#3fd0fa", "line-width": 2, "line-dasharray": [2, 1.5] },
    },
    {
      id: "radii",
      type: "circle",
      source: "hits",
      minzoom: PINS_FROM_ZOOM,
      filter: [">", ["get", "order"], 2],
      paint: {
        "circle-radius": radiusAtZoom,
        "circle-color": ["get", "colour"],
        "circle-opacity": 0.13,
        "circle-stroke-color": ["get", "colour"],
        "circle-stroke-width": 1.5,
      },
    },
    // From afar, the many that wait or are dismissed are dots of two sizes. Symbols cost far more to draw.
    {
      id: "hit-dots",
      type: "circle",
      source: "hits",
      maxzoom: PINS_FROM_ZOOM,
      filter: isCommon,
      paint: {
        "circle-radius": ["match", ["get", "tone"], "waiting", 4, 2],
        "circle-color": ["get", "colour"],
        "circle-stroke-color": "#fff",
        "circle-stroke-width": ["match", ["get", "tone"], "waiting", 1, 0],
      },
    },
    {
      id: "hits-afar",
      type: "symbol",
      source: "hits",
      maxzoom: PINS_FROM_ZOOM,
      filter: ["!", isCommon],
      layout: pin,
    },
    { id: "hits", type: "symbol", source: "hits", minzoom: PINS_FROM_ZOOM, layout: pin },
    {
      id: "hit-names",
      type: "symbol",
      source: "hits",
      minzoom: 16,
      filter: [">", ["get", "order"], 1],
      layout: {
        "text-field": ["get", "name"],
        "text-font": FONT,
        "text-size": 12,
        "symbol-sort-key": ["-", ["get", "order"]],
        "text-anchor": "top",
        "text-offset": [0, 1.2],
      },
      paint: label,
    },
    { id: "draft", type: "line", source: "draft", paint: { "line-color": "#e0409a", "line-width": 3 } },
    {
      id: "draft-points",
      type: "circle",
      source: "draft",
      paint: { "circle-color": "#fff", "circle-stroke-color": "#e0409a", "circle-stroke-width": 2 },
    },
  ];
  const empty = {
    type: "geojson",
    data: { type: "FeatureCollection", features: [] as never[] },
    maxzoom: 20,
  } as const;
  const sources = Object.fromEntries(SOURCES.map((name) => [name, empty]));
  const tiled = Object.fromEntries(
    PAINTED.map((name) => [
      name,
      { type: "raster" as const, tileSize: 256, tiles: [`${PAINTED_PROTOCOL}://${name}/{z}/{x}/{y}`] },
    ]),
  );
  return { version: 8, sources: { ...sources, ...tiled, hits: { ...empty, buffer: 32 } }, layers };
}

/** Drawn at twice the size, for sharp screens. */
function drawn(side: number, draw: (pen: CanvasRenderingContext2D) => void) {
  const canvas = Object.assign(document.createElement("canvas"), { width: 2 * side, height: 2 * side });
  const pen = canvas.getContext("2d", { willReadFrequently: true })!;
  pen.scale(2, 2);
  draw(pen);
  return pen.getImageData(0, 0, 2 * side, 2 * side);
}

/** White in a dark ring, to show on fog, on dark ground and on the bare map. */
export function hazeDots() {
  const pen = new OffscreenCanvas(32, 32).getContext("2d")!;
  Object.assign(pen, { fillStyle: "#fff", strokeStyle: "#33465c" });
  for (const at of [8, 24]) {
    pen.beginPath();
    pen.arc(at, at, 2.8, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
  }
  return pen.canvas;
}

export function mapImages(): [string, ImageData][] {
  const pins = Object.entries(PINS).map(([tone, { colour, mark }]): [string, ImageData] => [
    tone,
    drawn(24, (pen) => {
      Object.assign(pen, {
        fillStyle: colour,
        strokeStyle: "#fff",
        lineWidth: 2,
        lineCap: "round",
        lineJoin: "round",
      });
      pen.arc(12, 12, 10.5, 0, 2 * Math.PI);
      pen.fill();
      pen.stroke();
      pen.stroke(new Path2D(mark));
    }),
  ]);
  const stripes = (strokeStyle: string, path: string) =>
    drawn(8, (pen) =>
      Object.assign(pen, { strokeStyle, lineWidth: 1.2, globalAlpha: 0.8 }).stroke(new Path2D(path)),
    );
  return [
    ...pins,
    ["pending", stripes("#f5d020", "M4 0v8")],
    ["poor", stripes("#f58a1f", "M-2 6L6-2M2 10l8-8")],
    ["unseen", stripes("#e0409a", "M-2 2l8 8M2-2l8 8")],
  ];
}
