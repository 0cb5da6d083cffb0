// The queue, and verdicts. A verdict shows at once, and is taken off the screen again if it is not stored.
import { batch, computed, effect, signal } from "@preact/signals";
import { answer, api, located, pictureUrl, type Hit, type Verdict } from "../api/client";
import { VERDICTS } from "../words";
import { applyHits, arrivals, hits, incidentId, selectedId } from "./feed";
import { focus, go, page } from "./navigation";
import { fail, notice, tell } from "./notices";
import { onPhone } from "./preferences";

export const FILTERS = {
  waiting: { label: "To review", test: (hit: Hit) => hit.waiting },
  people: { label: "People", test: (hit: Hit) => hit.verdict === "person" || hit.stage !== null },
  unsure: { label: "Unsure", test: (hit: Hit) => hit.verdict === "unsure" },
  all: { label: "All", test: () => true },
};
export const filter = signal<keyof typeof FILTERS>("waiting");
export const search = signal("");

const unsent = signal<ReadonlyMap<string, { verdict: Verdict }>>(new Map());
export const undoable = signal<string[][]>([]);
incidentId.subscribe(() => (undoable.value = []));

const byRank = computed(() =>
  [...hits.value.values()].sort((a, b) => b.rank - a.rank || (a.id < b.id ? -1 : 1)),
);
export const ranked = computed(() => {
  const waitingToSend = unsent.value;
  return byRank.value.map((hit): Hit => {
    const given = waitingToSend.get(hit.id);
    return given ? { ...hit, ...given, waiting: false, disputed: false } : hit;
  });
});
export const queue = computed(() => {
  const wanted = search.value.trim().toLowerCase();
  return ranked.value.filter(
    wanted ? (hit) => hit.name.toLowerCase().includes(wanted) : FILTERS[filter.value].test,
  );
});
export const waiting = computed(() => ranked.value.filter((hit) => hit.waiting));
export const selected = computed(() => ranked.value.find((hit) => hit.id === selectedId.value));

export function open(hit: Hit) {
  go(onPhone.value && page.value === "map" ? "map" : "hits", hit.id);
  point(hit);
}

function point(hit: Hit | undefined) {
  selectedId.value = hit?.id ?? null;
  if (hit && located(hit)) focus.value = { lat: hit.lat, lon: hit.lon };
  if (hit) arrivals.value = arrivals.value.filter((id) => id !== hit.id);
}

export function step(by: number) {
  const next = queue.value[queue.value.findIndex((hit) => hit.id === selectedId.value) + by];
  if (next) batch(() => point(next));
}

function following(hit: Hit) {
  const place = queue.value.findIndex((one) => one.id === hit.id);
  return queue.value[place + 1] ?? queue.value.find((one) => one.waiting && one.id !== hit.id);
}

// One request at a time, so that an undo cannot overtake its verdict.
let sending: Promise<unknown> = Promise.resolve();

export function judge(judged: Hit[], verdict: Verdict) {
  const ids = judged.map((hit) => hit.id);
  const given = { verdict };
  const what = judged.length === 1 ? judged[0].name : `${judged.length} hits`;
  unsent.value = new Map([...unsent.value, ...ids.map((id) => [id, given] as const)]);
  undoable.value = [...undoable.value, ids];
  const assign: [string, () => void][] =
    verdict === "person" && judged.length === 1 ? [["Send a team", () => open(judged[0])]] : [];
  tell(`${what}: ${VERDICTS[verdict].label}`, [...assign, ["Undo", undo]]);
  const body = { verdict, hits: judged.map(({ id, review_change }) => ({ id, review_change })) };
  sending = sending
    .then(() => answer(api.POST("/api/v1/verdicts", { body, signal: AbortSignal.timeout(30_000) })))
    .then(applyHits, (error) => {
      undoable.value = undoable.value.filter((one) => one !== ids);
      fail(error, `The verdict on ${what} was not saved`);
    })
    .then(() => (unsent.value = new Map([...unsent.value].filter(([, one]) => one !== given))));
}

export function judgeSelected(verdict: Verdict) {
  const hit = selected.value;
  if (!hit) return;
  const next = hit.waiting ? following(hit) : hit;
  batch(() => {
    judge([hit], verdict);
    point(next ?? (onPhone.value ? undefined : hit));
  });
}

export function undo() {
  notice.value = null;
  sending = sending
    .then(async () => {
      const hit_ids = undoable.value.at(-1);
      if (!hit_ids) return;
      undoable.value = undoable.value.slice(0, -1);
      const rows = await answer(api.POST("/api/v1/verdicts/undo", { body: { hit_ids } }));
      applyHits(rows);
      if (rows.length === 1 && page.value !== "grid") point(rows[0]);
    })
    .catch((error) => fail(error, "Not undone"));
}

addEventListener("beforeunload", (event) => unsent.value.size && event.preventDefault());

// A laptop always has a hit on show. Showing it is no verdict, and does not silence its alert.
effect(() => {
  if (!onPhone.value && !selected.value && queue.value.length) selectedId.value = queue.value[0].id;
});

const nextPicture = computed(() => {
  const next = selected.value && following(selected.value);
  return next && pictureUrl(next, "crop");
});
nextPicture.subscribe((url) => url && (new Image().src = url));
