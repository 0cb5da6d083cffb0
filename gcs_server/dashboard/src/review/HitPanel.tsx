import {
  ArrowLeft,
  ChevronDown,
  ChevronUp,
  Eye,
  MapPin,
  ScanSearch,
  TriangleAlert,
  Undo2,
} from "lucide-preact";
import { useState } from "preact/hooks";
import { answer, api, forHit, located, type Hit, type Verdict } from "../api/client";
import { Empty, Fact, IconButton, LineForm, State } from "../parts/basics";
import { History } from "../parts/History";
import { useKeys } from "../parts/hooks";
import { Coordinates } from "../parts/sharing";
import { GoAndLook } from "../planning/Flying";
import { viewers } from "../state/feed";
import { focus, go, page, spot } from "../state/navigation";
import { onPhone } from "../state/preferences";
import { judgeSelected, selected, step, undo, undoable } from "../state/review";
import { may, session } from "../state/session";
import { aFew, clock, count, metres, percent, VERDICTS } from "../words";
import { useDetail, type Detail } from "./detail";
import { Dispatch } from "./Dispatch";
import { HitPictures } from "./HitPictures";
import { Neighbours } from "./Neighbours";
import { Sightings } from "./Sightings";

const VERDICT_LIST = Object.entries(VERDICTS) as [Verdict, (typeof VERDICTS)[Verdict]][];

export function HitPanel() {
  const hit = selected.value;
  const verdictKeys = Object.fromEntries(
    VERDICT_LIST.map(([verdict, { key }]) => [key, () => judgeSelected(verdict)]),
  );
  useKeys({
    ArrowDown: () => step(1),
    ArrowUp: () => step(-1),
    ...(may("review") && { ...verdictKeys, Z: undo }),
  });
  if (!hit && onPhone.value) return null;
  return (
    <section class="hit-panel" aria-label="The open hit">
      {hit ? (
        <>
          <header>
            {onPhone.value && (
              <IconButton icon={ArrowLeft} label="Back" onClick={() => go(page.value, null)} />
            )}
            <h2>{hit.name}</h2>
            <State hit={hit} />
            <span class="spacer" />
            {may("review") && !onPhone.value && (
              <IconButton
                icon={Undo2}
                label="Undo the last verdict (Z)"
                disabled={!undoable.value.length}
                onClick={undo}
              />
            )}
            <IconButton icon={ChevronUp} label="Previous hit" onClick={() => step(-1)} />
            <IconButton icon={ChevronDown} label="Next hit" onClick={() => step(1)} />
          </header>
          <Body key={hit.id} hit={hit} />
          {may("review") && (
            <div class="verdicts">
              {VERDICT_LIST.map(([verdict, { label, key, icon: Icon }]) => (
                <button
                  class={verdict}
                  aria-label={label}
                  aria-keyshortcuts={key}
                  aria-pressed={hit.verdict === verdict}
                  onClick={(event) => event.detail < 2 && judgeSelected(verdict)}
                >
                  <Icon /> {label}
                </button>
              ))}
            </div>
          )}
        </>
      ) : (
        <Empty icon={ScanSearch} title="No hit is open">
          Pictures, position and verdict appear here.
        </Empty>
      )}
    </section>
  );
}

function Body({ hit }: { hit: Hit }) {
  const detail = useDetail(hit);
  const [chosenId, choose] = useState<string>();
  const chosen = detail?.sightings.find((one) => one.id === chosenId);
  const shown = chosen ?? detail?.sightings[0];
  const looksFirst = hit.waiting && hit.sightings > 1 && located(hit);
  const others = viewers.value
    .filter((one) => one.hit_id === hit.id && one.account_id !== session.value?.user.id)
    .map((one) => one.name);
  return (
    <div class="body" tabIndex={0} role="group" aria-label={`About ${hit.name}`}>
      {hit.disputed && (
        <p class="warning">
          <TriangleAlert /> Reviewers disagree. The more cautious verdict stands until somebody decides.
        </p>
      )}
      <div class="evidence">
        <HitPictures hit={hit} detail={detail} sighting={chosen} />
        <dl class="facts">
          <Fact
            name={hit.kind === "movement" ? "Movement" : "Score"}
            value={percent(shown?.score ?? hit.score)}
          />
          <Fact name="Within" value={hit.radius_m ? metres(hit.radius_m) : "Unknown"} />
          <Fact name="Seen" value={clock(shown?.time ?? hit.seen_at)} />
        </dl>
      </div>
      {others.length > 0 && (
        <p class="info">
          <Eye /> Also open with {aFew(others)}
        </p>
      )}
      {hit.kind === "movement" && (
        <p class="info">Something kept moving here in haze. The detector saw no person.</p>
      )}
      {hit.kind === "clue" && <p class="info">Warm, or the colour sought. The detector saw no person.</p>}
      {shown?.time_trusted === false && <p class="quiet">The camera's clock or time zone is unsure.</p>}
      {hit.staged && <p class="info">In a staging zone, so it ranks lower.</p>}
      {(hit.verdict === "person" || hit.verdict === "unsure" || hit.team_id) && <Dispatch hit={hit} />}
      {detail && (
        <>
          {/* A reviewer needs the other looks first, and a dispatcher the position. */}
          {!looksFirst && <Position hit={hit} detail={detail} />}
          <h3>{count(hit.sightings, "sighting")}</h3>
          <Sightings hit={hit} detail={detail} shownId={shown?.id} choose={choose} />
          {looksFirst && <Position hit={hit} detail={detail} />}
          {may("review") && located(hit) && <Neighbours hit={hit} />}
          <h3>Notes and history</h3>
          {may("report") && (
            <LineForm
              label="Add a note"
              button="Add"
              maxLength={2000}
              action={(text) =>
                answer(api.POST("/api/v1/hits/{hit_id}/notes", { ...forHit(hit.id), body: { text } }))
              }
            />
          )}
          <History entries={detail.history} />
        </>
      )}
    </div>
  );
}

function Position({ hit, detail }: { hit: Hit; detail: Detail }) {
  if (!located(hit)) {
    return (
      <p class="warning">
        <TriangleAlert /> No position: {detail.sightings[0]?.unlocated_reason ?? "none was given"}.
      </p>
    );
  }
  const place = { lat: hit.lat, lon: hit.lon };
  return (
    <>
      <h3>Position</h3>
      <Coordinates hit={hit} detail={detail} />
      <div class="row">
        {onPhone.value && (
          <button onClick={() => (go("map", null), (focus.value = place))}>
            <MapPin /> Map
          </button>
        )}
        <button onClick={() => ((spot.value = place), go("frames"))}>
          <ScanSearch /> Pictures of this spot
        </button>
        <GoAndLook hit={hit} />
      </div>
    </>
  );
}
