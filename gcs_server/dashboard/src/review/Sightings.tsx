import { answer, api, forHit, pictureUrl, type Hit } from "../api/client";
import { Picture } from "../parts/Picture";
import { applyHits, selectedId } from "../state/hits";
import { attempt } from "../state/notices";
import { may } from "../state/session";
import { clock, count, percent } from "../words";
import type { Detail } from "./detail";

export function Sightings(props: {
  hit: Hit;
  detail: Detail;
  shownId?: string;
  choose: (id: string) => void;
}) {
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
