import { Maximize2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { pictureUrl, type Hit, type Shapes } from "../api/client";
import { Dialog } from "../parts/basics";
import { Picture, Zoomable, type PictureProps } from "../parts/Picture";
import type { Detail } from "./detail";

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
