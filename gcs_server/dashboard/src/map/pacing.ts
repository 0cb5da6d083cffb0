// A map that leaves the computer to the queue and to the reviewer's next picture.
import type { ReadonlySignal } from "@preact/signals";
import { Map as MapLibre } from "maplibre-gl";
import { selectedId } from "../state/hits";

export const SETTLE_MS = 150;
const REST_A_DRAWING = 15;
const LONGEST_REST_MS = 2500;
const LOADING_MS = 700;
const SMOOTH_MS = 15;
const LOOK_MS = 40;
let openedAt = -Infinity;
selectedId.subscribe(() => (openedAt = performance.now()));

/**
 * With no GPU each drawing holds the whole page up for a tenth of a second, and MapLibre draws again for
 * every tile that arrives. This one takes its news all at once, draws when that has loaded, and then rests
 * in proportion to what drawing costs here. While it is being moved, it draws every frame.
 */
export class PacedMap extends MapLibre {
  // The parent's constructor already asks for drawings, so these have no first values.
  declare private waiting?: number;
  declare private drawingMs?: number;
  private due = new Set<() => void>();
  private restUntil = 0;

  /** Acts soon, and again after changes, at the map's own pace. */
  follow(sources: ReadonlySignal<unknown>[], act: () => void) {
    for (const source of sources)
      source.subscribe(() => {
        if (!this.due.size)
          setTimeout(() => this.catchUp(), Math.max(SETTLE_MS, this.restUntil - performance.now()));
        this.due.add(act);
      });
  }

  drawsSmoothly() {
    return (this.drawingMs ?? 0) < SMOOTH_MS;
  }

  private catchUp() {
    const [acts, started] = [[...this.due], performance.now()];
    this.due.clear();
    for (const act of acts) act();
    const costMs = performance.now() - started + (this.drawingMs ?? 0);
    this.restUntil = started + Math.min(LONGEST_REST_MS, REST_A_DRAWING * costMs);
  }

  triggerRepaint() {
    if (this.isMoving()) return super.triggerRepaint();
    const asked = performance.now();
    const look = () => {
      const now = performance.now();
      const loading = now < asked + LOADING_MS && !this.areTilesLoaded();
      if (loading || now < openedAt + SETTLE_MS) return void (this.waiting = setTimeout(look, LOOK_MS));
      this.waiting = undefined;
      super.triggerRepaint();
      // A frame is over only when the next but one begins.
      frames(3).then(() => {
        const tookMs = performance.now() - now - 32;
        this.drawingMs = Math.max(0, (tookMs + (this.drawingMs ?? 0)) / 2);
      });
    };
    this.waiting ??= setTimeout(look, LOOK_MS);
  }
}

async function frames(count: number) {
  while (count--) await new Promise(requestAnimationFrame);
}
