import {
  ArrowLeft,
  ChevronDown,
  ChevronUp,
  Eye,
  MapPin,
  Maximize2,
  ScanSearch,
  TriangleAlert,
  Undo2,
} from "lucide-preact";
import { useState } from "preact/hooks";
import { answer, api, forHit, located, pictureUrl, type Hit, type Shapes, type Verdict } from "../api/client";
import { Dialog, Empty, IconButton, LineForm, State, useKeys, useLoaded } from "../parts/basics";
import { Picture, Zoomable, type PictureProps } from "../parts/Picture";
import { Coordinates } from "../parts/sharing";
import { GoAndLook } from "../planning/Flying";
import { viewers } from "../state/feed";
import { applyHits, selectedId } from "../state/hits";
import { focus, go, page, spot } from "../state/navigation";
import { attempt } from "../state/notices";
import { onPhone } from "../state/preferences";
import { judgeSelected, selected, step, undo, undoable } from "../state/review";
import { may, session } from "../state/session";
import { aFew, clock, count, metres, percent, VERDICTS } from "../words";
import { Dispatch } from "./Dispatch";
import { Neighbours } from "./Neighbours";

export type Detail = Shapes["HitDetail"];
const VERDICT_LIST = Object.entries(VERDICTS) as [Verdict, (typeof VERDICTS)[Verdict]][];

export const useDetail = (hit: Hit) =>
  useLoaded(() => answer(api.GET("/api/v1/hits/{hit_id}", forHit(hit.id))), [hit.id, hit.change]);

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

export const Fact = ({ name, value }: { name: string; value: string }) => (
  <div>
    <dt>{name}</dt>
    <dd>{value}</dd>
  </div>
);

export function HitPictures({
  hit,
  detail,
  sighting,
}: {
  hit: Hit;
  detail?: Detail;
  sighting?: Shapes["SightingRow"];
}) {
  const [enlarged, enlarge] = useState<"crop" | "context">();
  const titles = { crop: "Close up", context: "Surroundings" };
  function picture(kind: keyof typeof titles): PictureProps {
    // Marks are drawn only from a detail as new as the picture, and only on the kind that they are for.
    const known = detail?.hit.picture_change === hit.picture_change ? detail.sightings : [];
    const source = sighting ?? known.find((one) => one.pictures.length);
    const box = source?.pictures.find((one) => one.kind === kind)?.box;
    return { src: pictureUrl(hit, kind, sighting?.id), alt: `${titles[kind]} of ${hit.name}`, box };
  }
  return (
    <div class="pictures">
      {(["crop", "context"] as const).map((kind) => (
        <button class={kind} onClick={() => enlarge(kind)}>
          <Picture {...picture(kind)} />
          <span class="caption" aria-hidden="true">
            {kind === "crop" && titles[kind]} <Maximize2 />
          </span>
        </button>
      ))}
      {enlarged && (
        <Dialog
          full
          title={`${hit.name}: ${titles[enlarged].toLowerCase()}`}
          onClose={() => enlarge(undefined)}
        >
          <Zoomable {...picture(enlarged)} />
        </Dialog>
      )}
    </div>
  );
}

function Position({ hit, detail }: { hit: Hit; detail: Detail }) {
  if (!located(hit) || !detail.coordinates) {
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
      <Coordinates forms={detail.coordinates} />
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

function Sightings(props: { hit: Hit; detail: Detail; shownId?: string; choose: (id: string) => void }) {
  const { hit, detail, shownId, choose } = props;
  async function split(id: string) {
    const part = await answer(
      api.POST("/api/v1/hits/{hit_id}/split", { ...forHit(hit.id), body: { sighting_ids: [id] } }),
    );
    applyHits([part]);
    selectedId.value = part.id;
  }
  return (
    <ul class="list">
      {detail.sightings.map((one) => (
        <li key={one.id}>
          <button
            class="hit"
            aria-current={hit.sightings > 1 && one.id === shownId}
            onClick={() => choose(one.id)}
          >
            <Picture src={pictureUrl(hit, "thumbnail", one.id)} alt="" lazy />
            <span class="about">
              <strong>
                {percent(one.score)} · {one.aircraft}
              </strong>
              <small>
                {[clock(one.time), one.looks > 1 && count(one.looks, "look"), one.frame_name]
                  .filter(Boolean)
                  .join(" · ")}
              </small>
              <small>{one.kind === "movement" ? "Movement" : one.model}</small>
            </span>
          </button>
          {may("review") && hit.sightings > 1 && (
            <button
              title="This is somebody else: make it a hit of its own"
              onClick={() => attempt(() => split(one.id))}
            >
              Split
            </button>
          )}
        </li>
      ))}
    </ul>
  );
}

export function History({ entries }: { entries: Shapes["LogRow"][] }) {
  return (
    <ol class="history">
      {entries.map((entry) => (
        <li key={entry.id}>
          <time dateTime={entry.time}>{clock(entry.time)}</time>
          <span>
            <strong>{entry.actor}</strong> {entry.text}
          </span>
        </li>
      ))}
    </ol>
  );
}
