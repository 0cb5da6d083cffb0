// What the page's buttons and the map share. The map's own code is large, and loads after the rest.
import { signal } from "@preact/signals";
import type { Point } from "../api/client";
import { remembered } from "../state/preferences";

export const LAYERS = {
  ground: "The flight's own pictures",
  tracks: "Tracks",
  footprints: "Outline of each frame",
  coverage: "Ground not yet searched (striped)",
  haze: "Haze (dotted)",
  dismissed: "Dismissed hits",
};
export const hiddenLayers = remembered<string[]>("hidden-layers", ["footprints"]);
export const OPENSTREETMAP = "https://tile.openstreetmap.org/{z}/{x}/{y}.png";
/** A tile address that this browser's user has turned on. Nothing else ever leaves the station's network. */
export const onlineMap = remembered<string | null>("online-map", null);
/** The map keeps everything in view until the user moves it. */
export const fitting = signal(true);
export const clicked = signal<Point | null>(null);
/** The corners of a zone being drawn. */
export const draft = signal<[number, number][] | null>(null);
