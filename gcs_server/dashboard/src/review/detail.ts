import { answer, api, forHit, type Hit, type Shapes } from "../api/client";
import { useLoaded } from "../parts/hooks";

export type Detail = Shapes["HitDetail"];

export const useDetail = (hit: Hit) =>
  useLoaded(() => answer(api.GET("/api/v1/hits/{hit_id}", forHit(hit.id))), [hit.id, hit.change]);
