// The pictures under everything else: an online map, imported maps, then the flight's own frames.
import { computed, effect } from "@preact/signals";
import type { Map, RasterSourceSpecification } from "maplibre-gl";
import { imageryChange, incidentId, maps } from "../state/feed";
import { hiddenLayers, onlineMap } from "./controls";

const API = `${location.origin}/api/v1`;

/** Returns what removes it again. */
function addRaster(map: Map, id: string, under: string, source: Omit<RasterSourceSpecification, "type">) {
  map.addSource(id, { type: "raster", tileSize: 256, ...source });
  map.addLayer({ id, type: "raster", source: id, paint: { "raster-fade-duration": 0 } }, under);
  return () => void map.removeLayer(id).removeSource(id);
}

export function keepImagery(map: Map) {
  effect(() => {
    const online = onlineMap.value
      ? [addRaster(map, "online", "seen", { tiles: [onlineMap.value], maxzoom: 19 })]
      : [];
    const imported = maps.value
      .filter(({ id }) => !hiddenLayers.value.includes(id))
      .map(({ id, bounds, min_zoom, max_zoom }) =>
        addRaster(map, id, "seen", {
          tiles: [`${API}/maps/${id}/{z}/{x}/{y}`],
          bounds: bounds as [number, number, number, number],
          minzoom: min_zoom,
          maxzoom: max_zoom,
        }),
      );
    const all = [...online, ...imported];
    map.setPaintProperty("seen", "raster-opacity", all.length ? 0.45 : 1);
    return () => all.forEach((remove) => remove());
  });

  const groundOf = computed(() =>
    imageryChange.value && !hiddenLayers.value.includes("ground") ? incidentId.value : null,
  );
  effect(() => {
    if (!groundOf.value) return;
    const tiles = [`${API}/incidents/${groundOf.value}/ground/{z}/{x}/{y}`];
    const remove = addRaster(map, "ground", "haze", { tiles, minzoom: 12, maxzoom: 22 });
    // Only once the last tiles have come, or a slow station would never finish a picture.
    let drawn = imageryChange.peek();
    const timer = setInterval(() => {
      if (drawn === imageryChange.peek() || !map.isSourceLoaded("ground")) return;
      drawn = imageryChange.peek();
      map.refreshTiles("ground");
    }, 2000);
    return () => (clearInterval(timer), remove());
  });
}
