import { ChevronLeft, ChevronRight, Crosshair, Images, X } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { answer, api } from "../api/client";
import { Empty, IconButton } from "../parts/basics";
import { useKeys, useLoaded } from "../parts/hooks";
import { Zoomable } from "../parts/Picture";
import { imageryChange, incidentId } from "../state/feed";
import { applyHits } from "../state/hits";
import { spot } from "../state/navigation";
import { attempt, tell } from "../state/notices";
import { open } from "../state/review";
import { may } from "../state/session";
import { clock } from "../words";

export function FramesPage() {
  const incident_id = incidentId.value!;
  const params = { path: { incident_id }, query: spot.value ?? {} };
  const frames = useLoaded(
    () => answer(api.GET("/api/v1/incidents/{incident_id}/frames", { params })),
    [spot.value, imageryChange.value],
  );
  const [frameId, setFrameId] = useState<string>();
  const index = Math.max(0, frames?.findIndex((one) => one.frame_id === frameId) ?? 0);
  const frame = frames?.[index];
  const turnTo = (wanted: number) => frames?.[wanted] && setFrameId(frames[wanted].frame_id);
  const url = (id: string) => `/api/v1/incidents/${incident_id}/frames/${id}`;
  useKeys({ ArrowLeft: () => turnTo(index - 1), ArrowRight: () => turnTo(index + 1) });
  useEffect(() => () => void (spot.value = null), []);
  useEffect(() => {
    if (frames?.[index + 1]) new Image().src = url(frames[index + 1].frame_id);
  }, [frame?.frame_id]);
  const [marking, setMarking] = useState(false);
  async function mark(x: number, y: number) {
    setMarking(false);
    const path = { incident_id, frame_id: frame!.frame_id };
    const hit = await answer(
      api.POST("/api/v1/incidents/{incident_id}/frames/{frame_id}/marks", {
        params: { path },
        body: { x, y },
      }),
    );
    applyHits([hit]);
    tell(`${hit.name} is marked as a person`, [["Open", () => open(hit)]]);
  }
  const side = frame ? frame.width / 25 : 0;
  return (
    <div class="frames">
      <header>
        <h2>{spot.value ? "Pictures of one spot" : "Frames"}</h2>
        {spot.value && <IconButton icon={X} label="Show every frame" onClick={() => (spot.value = null)} />}
        <span class="spacer" />
        {frame && may("review") && (
          <button
            class={marking ? "primary" : ""}
            aria-pressed={marking}
            onClick={() => setMarking(!marking)}
          >
            <Crosshair /> {marking ? "Now click the person" : "Mark a missed person"}
          </button>
        )}
      </header>
      {frame ? (
        <>
          <Zoomable
            key={frame.frame_id}
            src={url(frame.frame_id)}
            onPick={marking ? (x, y) => attempt(() => mark(x, y)) : undefined}
            alt={`Frame ${index + 1}`}
            box={frame.spot && [frame.spot[0] - side / 2, frame.spot[1] - side / 2, side, side]}
          />
          <footer>
            <IconButton
              icon={ChevronLeft}
              label="Previous frame"
              disabled={!index}
              onClick={() => turnTo(index - 1)}
            />
            <input
              type="range"
              aria-label="Frame"
              max={frames.length - 1}
              value={index}
              onInput={(event) => turnTo(event.currentTarget.valueAsNumber)}
            />
            <IconButton
              icon={ChevronRight}
              label="Next frame"
              disabled={index === frames.length - 1}
              onClick={() => turnTo(index + 1)}
            />
            <span class="about">
              <strong>
                {index + 1} of {frames.length}
              </strong>
              <small>{[clock(frame.time), frame.name].filter(Boolean).join(" · ")}</small>
            </span>
          </footer>
        </>
      ) : (
        <Empty icon={Images} title={frames ? "No frames here yet" : "Loading"}>
          Whole frames arrive last, and not over the telemetry radio.
        </Empty>
      )}
    </div>
  );
}
