// Keeps a MapLibre map in step with the page's state.
import { computed, effect, signal, untracked, type ReadonlySignal } from "@preact/signals";
import type { Feature, Position } from "geojson";
import * as maplibre from "maplibre-gl";
import workerUrl from "maplibre-gl/dist/maplibre-gl-worker.mjs?worker&url";
import "maplibre-gl/dist/maplibre-gl.css";
import { located } from "../api/client";
import { footprints } from "../state/coverage";
import { aircraft, hits, incidentId, teams, zones } from "../state/feed";
import { flying, isSilent } from "../state/fleet";
import { focus } from "../state/navigation";
import { coverage, shownPlan, takeOff } from "../state/planning";
import { dark } from "../state/preferences";
import { open, ranked, selected } from "../state/review";
import { vehicles } from "../state/vehicles";
import { clicked, draft, fitting, hiddenLayers } from "./controls";
import { feature, flights, gridFeatures, hitFeatures, line, polygon, zoneFeatures } from "./features";
import { keepImagery } from "./imagery";
import { backdrop, mapImages, mapStyle, type SourceName } from "./style";

const SETTLE_MS = 150;

maplibre.setWorkerUrl(workerUrl);
// A browser has six connections to the station, and the feed and a verdict must always get one.
maplibre.setMaxParallelImageRequests(2);

export function showMap(container: HTMLElement) {
  const map = new maplibre.Map({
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

/** Acts on a change soon, but no more often than every `ms`. */
function throttled<T>(source: ReadonlySignal<T>, ms: () => number, act: (value: T) => void) {
  let last = -Infinity;
  let timer: number | undefined;
  return source.subscribe(() => {
    timer ??= setTimeout(
      () => {
        timer = undefined;
        last = performance.now();
        act(source.peek());
      },
      Math.max(SETTLE_MS, last + ms() - performance.now()),
    );
  });
}

/** Acts once changes have paused for `ms`, so that the next picture is drawn before the map is. */
function settled<T>(source: ReadonlySignal<T>, ms: number, act: (value: T) => void) {
  let timer: number | undefined;
  source.subscribe((value) => {
    clearTimeout(timer);
    timer = setTimeout(() => act(value), ms);
  });
}

function keepFeatures(map: maplibre.Map) {
  const show = (name: SourceName, features: Feature[]) =>
    void map.getSource<maplibre.GeoJSONSource>(name)!.setData({ type: "FeatureCollection", features });
  const wanted = computed(() =>
    hiddenLayers.value.includes("dismissed")
      ? ranked.value.filter((hit) => hit.waiting || hit.stage || hit.verdict !== "not_person")
      : ranked.value,
  );
  throttled(
    wanted,
    () => 500 + hits.peek().size / 2,
    (shown) => show("hits", hitFeatures(shown)),
  );
  const newest = signal(new Map<string, Position[]>());
  throttled(
    footprints,
    () => 1000,
    (all) => {
      show(
        "footprints",
        [...all.values()].map(({ outline, quality, haze }) => polygon(outline, { quality, haze })),
      );
      const flown = flights(all.values());
      show(
        "tracks",
        flown.filter((flight) => flight.length > 1).map((flight) => line(flight.map((one) => one.camera))),
      );
      newest.value = new Map(flown.map((flight) => [flight[0].aircraft_id, flight.at(-1)!.outline]));
    },
  );
  const inContact = computed(() => flying.value.flatMap((one) => (isSilent(one) ? [] : one.id)).join());
  effect(() =>
    show(
      "views",
      [...newest.value].flatMap(([id, outline]) => (inContact.value.includes(id) ? polygon(outline) : [])),
    ),
  );
  const outlined = computed(() => JSON.stringify(hitFeatures(selected.value ? [selected.value] : [])));
  settled(outlined, SETTLE_MS, (features) => show("selection", JSON.parse(features)));
  effect(() => show("zones", zones.value.flatMap(zoneFeatures)));
  effect(() => show("coverage", (coverage.value?.features ?? []) as unknown as Feature[]));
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
    map.setPaintProperty("seen", "fill-color", colours.seen);
    map.setPaintProperty("grid", "line-color", colours.grid);
    map.setPaintProperty("grid-labels", "text-color", colours.text);
  });
  effect(() => {
    const switches = {
      tracks: "tracks",
      "track-casing": "tracks",
      footprints: "footprints",
      haze: "haze",
      coverage: "coverage",
    };
    for (const [layer, name] of Object.entries(switches)) {
      map.setLayoutProperty(layer, "visibility", hiddenLayers.value.includes(name) ? "none" : "visible");
    }
  });
}

function keepMarkers(map: maplibre.Map) {
  const markers = new Map<string, maplibre.Marker>();
  effect(() => {
    const things = [
      ...flying.value.flatMap((one) =>
        one.status?.pose
          ? [
              {
                ...one.status.pose,
                id: one.id,
                name: one.name,
                kind: isSilent(one) ? "aircraft silent" : "aircraft",
              },
            ]
          : [],
      ),
      ...teams.value.filter(located).map((team) => ({ ...team, kind: "team", yaw_deg: 0 })),
      // An agent's own report already puts its aircraft on the map.
      ...(flying.value.some((one) => one.status?.pose && !isSilent(one)) ? [] : vehicles.value)
        .filter(located)
        .map((one) => ({
          ...one,
          id: `${one.system}`,
          name: `Vehicle ${one.system}`,
          kind: "vehicle",
          yaw_deg: 0,
        })),
      ...(takeOff.value
        ? [{ ...takeOff.value, id: "take-off", name: "Take-off", kind: "team", yaw_deg: 45 }]
        : []),
    ];
    for (const [id, marker] of markers) {
      if (!things.some((thing) => thing.id === id)) markers.delete(id) && marker.remove();
    }
    for (const { id, name, kind, lat, lon, yaw_deg } of things) {
      if (!markers.has(id)) {
        const element = document.createElement("div");
        element.append(document.createElement("i"), document.createElement("span"));
        markers.set(id, new maplibre.Marker({ element }).setLngLat([lon, lat]).addTo(map));
      }
      const element = markers.get(id)!.setLngLat([lon, lat]).getElement();
      element.dataset.kind = kind;
      element.style.setProperty("--yaw", `${yaw_deg - map.getBearing()}deg`);
      element.lastChild!.textContent = kind.endsWith("silent") ? `${name} (last heard here)` : name;
    }
  });
}

function keepCamera(map: maplibre.Map) {
  const extent = computed(() => {
    if (!fitting.value) return null;
    const points: Position[] = [
      ...[...hits.value.values()].filter(located).map((hit) => [hit.lon, hit.lat]),
      ...[...footprints.value.values()].flatMap((one) => one.outline),
      ...zones.value.flatMap((zone) => zone.outline),
      ...aircraft.value.flatMap(({ status, incident_id }) =>
        status?.pose && incident_id === incidentId.value ? [[status.pose.lon, status.pose.lat]] : [],
      ),
    ];
    const bounds = new maplibre.LngLatBounds();
    for (const [lon, lat] of points) bounds.extend([lon, lat]);
    return points.length ? bounds : null;
  });
  let fitted = false;
  function fit(force: boolean) {
    const bounds = extent.peek();
    const shown = map.getBounds();
    if (!bounds || !map.getContainer().clientWidth) return;
    if (fitted && !force && shown.contains(bounds.getSouthWest()) && shown.contains(bounds.getNorthEast()))
      return;
    map.fitBounds(bounds, { padding: 28, maxZoom: 18.5, animate: fitted, duration: 600, linear: true });
    fitted = true;
  }
  throttled(
    extent,
    () => 800,
    () => fit(false),
  );
  map.on("resize", () => fit(true));
  fitting.subscribe(() => fit(true));
  incidentId.subscribe(() => ((fitted = false), (fitting.value = true)));
  map.on("movestart", (event) => event.originalEvent && (fitting.value = false));
  settled(focus, SETTLE_MS, (place) => {
    if (!place) return;
    const onShow = map.getContainer().clientWidth && map.getBounds().contains([place.lon, place.lat]);
    if (onShow && map.getZoom() >= 16) return;
    fitting.value = false;
    map.jumpTo({ center: [place.lon, place.lat], zoom: Math.max(map.getZoom(), 17.5) });
  });
}

function takeClicks(map: maplibre.Map) {
  function hitAt({ x, y }: maplibre.Point) {
    const near = map.queryRenderedFeatures(
      [
        [x - 8, y - 8],
        [x + 8, y + 8],
      ],
      { layers: ["hits"] },
    );
    const ids = near.map((one) => one.properties.id as string);
    // Pins can lie on each other: each click takes the next.
    return untracked(() => hits.value.get(ids[(ids.indexOf(selected.value?.id ?? "") + 1) % ids.length]));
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
