import { signal } from "@preact/signals";
import { answer, api, Refusal, type Shapes } from "../api/client";

/** Undefined until the station has answered. */
export const session = signal<Shapes["Session"] | null | undefined>(undefined);
export const signInProblem = signal<string | null>(null);

export const may = (permission: Shapes["Session"]["permissions"][number]) =>
  session.value?.permissions.includes(permission) ?? false;

export async function openSession(code = new URLSearchParams(location.hash.slice(1)).get("sign-in")) {
  try {
    session.value = await answer(
      code ? api.POST("/api/v1/session", { body: { code } }) : api.GET("/api/v1/session"),
    );
    if (code) signInProblem.value = null;
  } catch (error) {
    if (!(error instanceof Refusal) || error.status >= 500)
      return void setTimeout(() => openSession(code), 1000);
    signInProblem.value = "That link has expired or has been used.";
    if (code) await openSession(null);
  }
  if (code) history.replaceState(null, "", location.pathname);
}

export async function signOut() {
  await answer(api.DELETE("/api/v1/session"));
  location.reload();
}
