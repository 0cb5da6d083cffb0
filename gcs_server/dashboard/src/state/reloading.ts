// The best hits come first, so a page is usable as soon among a hundred thousand as among a hundred.
import { signal } from "@preact/signals";
import { answer, api, type Shapes } from "../api/client";
import { applyHits, doubtHits } from "./hits";
import { pause } from "./pause";

const A_PAGE = 2000;
/** Less likely hits are still on their way. */
export const loadingHits = signal(false);
let turn = 0;

export function forgetHits() {
  turn++;
  loadingHits.value = false;
  doubtHits()();
}

/** Meanwhile the feed brings each hit that changes, so none can slip between two pages. */
export async function reloadHits(incident_id: string, changes: Shapes["Changes"], isFirst: boolean) {
  let { hits, more } = changes;
  const quietUpTo = isFirst ? changes.change : 0;
  const [own, removeRest] = [++turn, doubtHits()];
  applyHits(hits, quietUpTo);
  loadingHits.value = more;
  while (more) {
    const query = { limit: A_PAGE, after_rank: hits.at(-1)!.rank, after_id: hits.at(-1)!.id };
    const request = { params: { path: { incident_id }, query }, signal: AbortSignal.timeout(60_000) };
    const page = await answer(api.GET("/api/v1/incidents/{incident_id}/hits", request)).catch(() => null);
    if (!page) await pause(1000);
    if (own !== turn) return;
    if (page) (applyHits((hits = page), quietUpTo), (more = page.length === A_PAGE));
  }
  removeRest();
  loadingHits.value = false;
}
