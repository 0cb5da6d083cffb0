// The incident's hits, in lists that stay in order. A change costs the same among 30,000 hits as among 30.
import { batch, signal } from "@preact/signals";
import type { Hit, Verdict } from "../api/client";

const stored = new Map<string, Hit>();
/** As stored, or with a verdict that is still on its way to the station. */
const shown = new Map<string, Hit>();
const unsent = new Map<string, { verdict: Verdict }>();
const unopened = new Set<string>();
let doubted = new Set<string>();
const MOST_SPLICED = 300;

const likelierFirst = (a: Hit, b: Hit) => b.rank - a.rank || (a.id < b.id ? -1 : +(a.id > b.id));
const list = (test: (hit: Hit) => boolean) => Object.assign(signal<readonly Hit[]>([]), { test });

export const hits = list(() => true);
export const waiting = list((hit) => hit.waiting);
export const people = list((hit) => hit.verdict === "person" || hit.stage !== null);
export const unsure = list((hit) => hit.verdict === "unsure");
/** Those that have joined the queue since the page opened, and that nobody here has opened. */
export const arrivals = list((hit) => hit.waiting && unopened.has(hit.id));
export const arrivedAt = signal(-Infinity);
export const selectedId = signal<string | null>(null);

export const hitWithId = (id: string | null | undefined) => (hits.value, shown.get(id ?? ""));
export const hasUnsentVerdicts = () => unsent.size > 0;

/** Where the hit is in a list, or would be. */
export function placeOf(ordered: readonly Hit[], hit: Hit) {
  let [low, high] = [0, ordered.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (likelierFirst(ordered[middle], hit) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}

function refresh(ids: Iterable<string>) {
  const [outdated, fresh] = [new Set<Hit>(), [] as Hit[]];
  for (const id of new Set(ids)) {
    const [before, row, given] = [shown.get(id), stored.get(id), unsent.get(id)];
    if (before) outdated.add(before);
    if (!row || row.merged_into) shown.delete(id);
    else
      fresh.push(shown.set(id, given ? { ...row, ...given, waiting: false, disputed: false } : row).get(id)!);
  }
  if (!outdated.size && !fresh.length) return;
  batch(() => {
    for (const each of [hits, waiting, people, unsure, arrivals]) {
      const added = fresh.filter(each.test);
      if (!added.length && !each.peek().length) continue;
      if (outdated.size + added.length > MOST_SPLICED) {
        const kept = each.peek().filter((hit) => !outdated.has(hit));
        each.value = kept.concat(added).sort(likelierFirst);
        continue;
      }
      const ordered = each.peek().slice();
      for (const hit of outdated) {
        const place = placeOf(ordered, hit);
        if (ordered[place] === hit) ordered.splice(place, 1);
      }
      for (const hit of added) ordered.splice(placeOf(ordered, hit), 0, hit);
      if (added.length || ordered.length !== each.peek().length) each.value = ordered;
    }
  });
}

/** What stood before the page opened, at the change `quietUpTo`, raises no alert. */
export function applyHits(rows: Hit[], quietUpTo = 0) {
  const changed: string[] = [];
  batch(() => {
    for (const row of rows) {
      const known = stored.get(row.id);
      if (!doubted.delete(row.id) && known && known.change >= row.change) continue;
      changed.push(row.id);
      // A merged one is kept, or a row that was read before the merge could bring it back.
      stored.set(row.id, row);
      if (row.merged_into && selectedId.peek() === row.id) selectedId.value = row.merged_into;
      // A verdict that was taken back is no news.
      const returned = known && !known.waiting && row.verdict !== null;
      if (!row.waiting) unopened.delete(row.id);
      else if (row.change > quietUpTo && (!known || returned))
        ((arrivedAt.value = performance.now()), unopened.add(row.id));
    }
    refresh(changed);
  });
}

/** Any row now replaces the one that is held. Returns what removes the hits of which none has come. */
export function doubtHits() {
  const own = (doubted = new Set(stored.keys()));
  return () => {
    for (const id of own) stored.delete(id);
    refresh(own);
    own.clear();
  };
}

/** Returns what takes the verdict off the screen again, once the station has answered. */
export function showVerdict(ids: string[], verdict: Verdict) {
  const given = { verdict };
  for (const id of ids) unsent.set(id, given);
  refresh(ids);
  return () => refresh(ids.filter((id) => unsent.get(id) === given && unsent.delete(id)));
}

export const acknowledge = (id: string) => void (unopened.delete(id) && refresh([id]));

export function acknowledgeAll() {
  unopened.clear();
  arrivals.value = [];
}
