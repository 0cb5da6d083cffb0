import { signal } from "@preact/signals";
import { answer, api, isFinal, type Shapes } from "../api/client";
import { remembered } from "./preferences";

const linkCode = () => new URLSearchParams(location.hash.slice(1)).get("sign-in");
/** A team's phone starts from its last sign-in, since the station may be out of range. */
const kept = remembered<Shapes["Session"] | null>("team-session", null);
/** Undefined until the station has answered. */
export const session = signal<Shapes["Session"] | null | undefined>((!linkCode() && kept.value) || undefined);
session.subscribe((now) => now !== undefined && (kept.value = now?.user.team_id ? now : null));
export const signInProblem = signal<string | null>(null);

export const may = (permission: Shapes["Session"]["permissions"][number]) =>
  session.value?.permissions.includes(permission) ?? false;

export async function openSession(code = linkCode()) {
  try {
    session.value = await answer(
      code ? api.POST("/api/v1/session", { body: { code } }) : api.GET("/api/v1/session"),
    );
    if (code) signInProblem.value = null;
  } catch (error) {
    if (!isFinal(error)) return void setTimeout(() => openSession(code), 1000);
    if (code) {
      signInProblem.value = "That link has expired or has been used.";
      await openSession(null);
    } else session.value = null;
  }
  if (code) history.replaceState(null, "", location.pathname);
}

export async function signOut() {
  await answer(api.DELETE("/api/v1/session"));
  location.reload();
}
