import { CircleCheck, Radar, Search } from "lucide-preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { pictureUrl, type Hit } from "../api/client";
import { Empty, State } from "../parts/basics";
import { Picture } from "../parts/Picture";
import { loaded, teamName } from "../state/feed";
import { hits, selectedId } from "../state/hits";
import { loadingHits } from "../state/reloading";
import { filter, FILTERS, open, placeInQueue, queue, search, selected } from "../state/review";
import { clock, metres, number, percent } from "../words";

const ROW_PX = 80;

export function Queue() {
  return (
    <section class="queue" aria-label="Hits">
      <div class="tabs">
        {Object.entries(FILTERS).map(([name, { label, list }]) => (
          <button
            aria-pressed={filter.value === name}
            onClick={() => (filter.value = name as typeof filter.value)}
          >
            <b>{number(list.value.length) + (loadingHits.value ? "+" : "")}</b> {label}
          </button>
        ))}
      </div>
      <label class="search">
        <Search />
        <input
          type="search"
          placeholder="Find a hit by name"
          aria-label="Find a hit by name"
          value={search.value}
          onInput={(event) => (search.value = event.currentTarget.value)}
        />
      </label>
      {queue.value.length ? <Rows /> : <NoRows />}
    </section>
  );
}

function NoRows() {
  if (!loaded.value || loadingHits.value) return <Empty icon={Radar} title="Loading" />;
  if (!hits.value.length)
    return (
      <Empty icon={Radar} title="No hits yet">
        They appear here as they arrive, most likely first.
      </Empty>
    );
  const done = filter.value === "waiting" && !search.value;
  return <Empty icon={done ? CircleCheck : Search} title={done ? "Every hit is reviewed" : "None here"} />;
}

/** Only the rows on screen exist, so ten thousand hits cost the same as ten. */
function Rows() {
  const list = useRef<HTMLDivElement>(null);
  const [top, setTop] = useState(0);
  const rows = queue.value;
  const first = Math.max(0, Math.min(Math.floor(top / ROW_PX), rows.length - 1) - 3);
  useLayoutEffect(() => void (list.current!.scrollTop = 0), [filter.value, search.value]);
  useEffect(() => {
    const index = placeInQueue(selected.value);
    const { scrollTop, clientHeight } = list.current!;
    if (index >= 0)
      list.current!.scrollTop = Math.min(
        index * ROW_PX,
        Math.max(scrollTop, (index + 1) * ROW_PX - clientHeight),
      );
  }, [selectedId.value]);
  return (
    <div class="rows" ref={list} onScroll={(event) => setTop(event.currentTarget.scrollTop)}>
      <ol style={{ height: `${rows.length * ROW_PX}px`, paddingTop: `${first * ROW_PX}px` }}>
        {rows.slice(first, first + Math.ceil(innerHeight / ROW_PX) + 5).map((hit) => (
          <li key={hit.id} style={{ height: `${ROW_PX}px` }}>
            <HitButton hit={hit} />
          </li>
        ))}
      </ol>
    </div>
  );
}

export function HitButton({ hit }: { hit: Hit }) {
  const facts = [
    hit.kind === "movement" && "Movement",
    hit.kind === "clue" && "Clue",
    hit.staged && "Staging",
    hit.radius_m ? `±${metres(hit.radius_m)}` : "No position",
    teamName(hit.team_id) ?? clock(hit.seen_at),
  ];
  return (
    <button
      class="hit"
      data-hit={hit.id}
      aria-current={hit.id === selectedId.value}
      onClick={() => open(hit)}
    >
      <Picture src={pictureUrl(hit, "thumbnail")} alt="" lazy />
      <span class="about">
        <strong>{hit.name}</strong>
        <small>{facts.filter(Boolean).join(" · ")}</small>
        <State hit={hit} />
      </span>
      <span class="score" title="The detector's best score">
        {percent(hit.score)}
        <i style={{ "--share": hit.score }} />
      </span>
    </button>
  );
}
