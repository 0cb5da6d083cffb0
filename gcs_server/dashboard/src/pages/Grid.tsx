import { Check, CircleCheck, Maximize2, X } from "lucide-preact";
import { useState } from "preact/hooks";
import { pictureUrl } from "../api/client";
import { Empty, IconButton, Sheet } from "../parts/basics";
import { useKeys } from "../parts/hooks";
import { Picture } from "../parts/Picture";
import { judge, open, undo } from "../state/review";
import { hitWithId, waiting } from "../state/hits";
import { count, percent } from "../words";

const AT_ONCE = 24;

export function GridPage() {
  // The pictures hold still: a hit that arrives meanwhile must not slip under the pointer, or into "all".
  const nextIds = (skip: string[] = []) =>
    waiting.value
      .slice(0, 2 * AT_ONCE)
      .filter((hit) => !skip.includes(hit.id))
      .slice(0, AT_ONCE)
      .map((hit) => hit.id);
  const [ids, setIds] = useState(nextIds);
  const [ticked, setTicked] = useState<string[]>([]);
  const shown = ids.flatMap((id) => hitWithId(id) ?? []).filter((hit) => hit.waiting);
  const chosen = shown.filter((hit) => ticked.includes(hit.id));
  const turn = (skip?: string[]) => (setIds(nextIds(skip)), setTicked([]));
  // Nobody is dismissed in a batch whose picture has not come.
  const pictured = () =>
    ids.filter(
      (id) => document.querySelector<HTMLImageElement>(`.grid [data-hit="${id}"] img`)?.naturalWidth,
    );
  function dismiss() {
    if (!chosen.length) return;
    judge(chosen, "not_person");
    turn();
  }
  useKeys({ N: dismiss, Z: undo });
  const more = waiting.value.length - shown.length;
  return (
    <Sheet
      title="Dismiss many"
      actions={
        <div class="row">
          {more > 0 && <button onClick={() => turn(shown.length >= AT_ONCE ? ids : [])}>{more} more</button>}
          <button disabled={!shown.length} onClick={() => setTicked(chosen.length ? [] : pictured())}>
            {chosen.length ? "Tick none" : "Tick all"}
          </button>
          <button class="primary" disabled={!chosen.length} onClick={dismiss}>
            <X /> Dismiss {chosen.length ? count(chosen.length, "hit") : "the ticked"}
          </button>
        </div>
      }
    >
      {!waiting.value.length && <Empty icon={CircleCheck} title="Nothing waits for review" />}
      <div class="grid">
        {shown.map((hit) => {
          const on = ticked.includes(hit.id);
          return (
            <div key={hit.id}>
              <button
                data-hit={hit.id}
                aria-pressed={on}
                onClick={() => setTicked(on ? ticked.filter((id) => id !== hit.id) : [...ticked, hit.id])}
              >
                <Picture src={pictureUrl(hit, "crop")} alt="" />
                <span class="tick">{on && <Check />}</span>
                <span class="row">
                  <strong>{hit.name}</strong> <span class="spacer" /> {percent(hit.score)}
                </span>
              </button>
              <IconButton icon={Maximize2} label={`Open ${hit.name}`} onClick={() => open(hit)} />
            </div>
          );
        })}
      </div>
    </Sheet>
  );
}
