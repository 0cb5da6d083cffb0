// Keeps a MapLibre map in step with the page's state.
import { computed, effect, signal, untracked } from "@preact/signals";
import type { Feature } from "geojson";
import * as maplibre from "maplibre-gl";
import workerUrl from "maplibre-gl/dist/maplibre-gl-worker.mjs?worker&url";
import "maplibre-gl/dist/maplibre-gl.css";
import { footprints } from "../state/coverage";
import { zones } from "../state/feed";
import { flying, isSilent } from "../state/fleet";
import { hitWithId } from "../state/hits";
import { coverage, shownPlan } from "../state/planning";
import { dark } from "../state/preferences";
import { open, selected } from "../state/review";
import { vehicleTracks } from "../state/vehicles";
import { keepCamera } from "./camera";
import { clicked, draft, hiddenLayers } from "./controls";
import {
  byAircraft,
  feature,
  gridFeatures,
  line,
  lines,
  polygon,
  trackFeatures,
  zoneFeatures,
} from "./features";
import { keepImagery } from "./imagery";
import { keepMarkers } from "./markers";
import { PacedMap } from "./pacing";
import { keepPins } from "./pins";
import { keepSeen } from "./seen";
import { backdrop, HIT_LAYERS, mapImages, mapStyle, PAINTED, SOURCES, type SourceName } from "./style";

const emptySources = signal<ReadonlySet<string>>(new Set([...SOURCES, ...PAINTED]));

maplibre.setWorkerUrl(workerUrl);
// A browser has six connections to the station, and the feed and a verdict must always get one.
maplibre.setMaxParallelImageRequests(2);

export function showMap(container: HTMLElement) {
  const map = new PacedMap({
    container,
    style: mapStyle(dark.peek()),
    maxZoom: 22,
    maxPitch: 0,
    fadeDuration: 0,
    attributionControl: false,
    // OpenStreetMap's servers want to know which site is asking.
    transformRequest: (url) => ({ url, referrerPolicy: "strict-origin" }),
  });
  map.addControl(new maplibre.NavigationControl(), "top-right");
  map.addControl(new maplibre.ScaleControl(), "bottom-right");
  // Tiles fail while the station is out of reach, which the page already says.
  map.on("error", (event) => "sourceId" in event || console.error(event.error));
  map.once("style.load", () => {
    for (const [name, image] of mapImages()) map.addImage(name, image, { pixelRatio: 2 });
    for (const keep of [keepFeatures, keepImagery, keepLook, keepMarkers, keepCamera, takeClicks]) keep(map);
  });
}

function setEmpty(name: string, isEmpty: boolean) {
  const empty = new Set(emptySources.peek());
  empty[isEmpty ? "add" : "delete"](name);
  if (empty.size !== emptySources.peek().size) emptySources.value = empty;
}

function keepFeatures(map: PacedMap) {
  function show(name: SourceName, features: Feature[]) {
    if (!features.length && emptySources.peek().has(name)) return;
    map.getSource<maplibre.GeoJSONSource>(name)!.setData({ type: "FeatureCollection", features });
    setEmpty(name, !features.length);
  }
  keepPins(map, (features) => show("hits", features));
  keepSeen(map, setEmpty);
  const inContact = computed(() => flying.value.flatMap((one) => (isSilent(one) ? [] : one.id)).join());
  map.follow([footprints, inContact], () => {
    const flown = byAircraft(footprints.peek().all);
    show("tracks", [...flown.values()].flatMap(trackFeatures));
    show(
      "views",
      [...flown].flatMap(([id, own]) => (inContact.peek().includes(id) ? polygon(own.at(-1)!.outline) : [])),
    );
  });
  map.follow([vehicleTracks], () => show("flown", lines([...vehicleTracks.peek().values()].flat())));
  effect(() => show("zones", zones.value.flatMap(zoneFeatures)));
  map.follow([coverage], () => show("coverage", (coverage.peek()?.features ?? []) as unknown as Feature[]));
  effect(() => show("plan", shownPlan.value?.sorties.map((sortie) => line(sortie.path)) ?? []));
  effect(() => {
    const corners = draft.value ?? (clicked.value ? [[clicked.value.lon, clicked.value.lat]] : []);
    const points = feature({ type: "MultiPoint", coordinates: corners });
    show("draft", corners.length > 1 ? [line([...corners, corners[0]])] : corners.length ? [points] : []);
  });
  map.on("moveend", () => show("grid", gridFeatures(map.getBounds())));
  show("grid", gridFeatures(map.getBounds()));
}

function keepLook(map: maplibre.Map) {
  effect(() => {
    const colours = backdrop(dark.value);
    map.setPaintProperty("land", "background-color", colours.land);
    map.setPaintProperty("grid", "line-color", colours.grid);
    map.setPaintProperty("grid-labels", "text-color", colours.text);
  });
  const switches: Record<string, string> = { "track-casing": "tracks", flown: "tracks" };
  const layers = mapStyle(false).layers.filter((layer) => "source" in layer);
  effect(() => {
    for (const { id, source } of layers) {
      // Even an empty layer costs a pass over the whole map, which tells on a computer with no GPU.
      const hidden = emptySources.value.has(source) || hiddenLayers.value.includes(switches[id] ?? id);
      map.setLayoutProperty(id, "visibility", hidden ? "none" : "visible");
    }
  });
}

function takeClicks(map: maplibre.Map) {
  function hitAt({ x, y }: maplibre.Point) {
    const near = map.queryRenderedFeatures(
      [
        [x - 8, y - 8],
        [x + 8, y + 8],
      ],
      { layers: HIT_LAYERS },
    );
    const ids = near.map((one) => one.properties.id as string);
    // Pins can lie on each other: each click takes the next.
    return untracked(() => hitWithId(ids[(ids.indexOf(selected.value?.id ?? "") + 1) % ids.length]));
  }
  map.on("click", ({ point, lngLat }) => {
    const { lat, lng: lon } = lngLat.wrap();
    if (draft.value) return void (draft.value = [...draft.value, [lon, lat]]);
    const hit = hitAt(point);
    clicked.value = hit || clicked.value ? null : { lat, lon };
    if (hit) open(hit);
  });
  map.on("mousemove", ({ point }) => {
    map.getCanvas().style.cursor = draft.value ? "crosshair" : hitAt(point) ? "pointer" : "";
  });
}
