import createClient from "openapi-fetch";
import type { components, paths } from "./schema";

export type Shapes = components["schemas"];
export type Hit = Shapes["HitRow"];
export type Verdict = NonNullable<Hit["verdict"]>;
export type Point = { lat: number; lon: number };
export type TeamProgress =
  paths["/api/v1/hits/{hit_id}/progress"]["put"]["requestBody"]["content"]["application/json"];

export const PAGE_HEADERS = { "x-skysweep": "1" };
export const api = createClient<paths>({ headers: PAGE_HEADERS });

/** The station answered, and said no. Any other failure means that it could not be reached. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    message = `error ${status}`,
  ) {
    super(message);
  }
}

/** Asking again would get the same answer. A busy or failing station, or a lost one, may do better later. */
export const isFinal = (error: unknown): error is Refusal =>
  error instanceof Refusal && error.status < 500 && ![408, 429].includes(error.status);

export async function answer<T>(
  call: Promise<{ data?: T; error?: unknown; response: Response }>,
): Promise<T> {
  const { data, error, response } = await call;
  if (response.ok) return data as T;
  throw new Refusal(response.status, (error as { detail?: string })?.detail);
}

export const forHit = (hit_id: string) => ({ params: { path: { hit_id } } });
export const forIncident = (incident_id: string) => ({ params: { path: { incident_id } } });

export function pictureUrl(hit: Hit, kind: Shapes["PictureRow"]["kind"], sightingId?: string) {
  return `/api/v1/hits/${hit.id}/pictures/${kind}?v=${hit.picture_change}${sightingId ? `&sighting=${sightingId}` : ""}`;
}

export const located = <T extends { lat: number | null; lon: number | null }>(thing: T): thing is T & Point =>
  thing.lat !== null && thing.lon !== null;
