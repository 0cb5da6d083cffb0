import { signal } from "@preact/signals";
import { Refusal } from "../api/client";

export type Notice = { text: string; actions?: [string, () => void][] };
export const notice = signal<Notice | null>(null);
/** Stays until it is closed, so that a later success cannot hide it. */
export const failure = signal<string | null>(null);
let timer: number | undefined;

export function tell(text: string, actions?: Notice["actions"]) {
  notice.value = { text, actions };
  clearTimeout(timer);
  timer = setTimeout(() => (notice.value = null), 7000);
}

export const causeOf = (error: unknown) =>
  error instanceof Refusal ? error.message : "the station cannot be reached";

export function fail(error: unknown, what = "Not done") {
  notice.value = null;
  failure.value = `${what}: ${causeOf(error)}.`;
}

/** Runs something that the user asked for, and says so if it fails. */
export async function attempt(action: () => Promise<unknown>): Promise<boolean> {
  try {
    await action();
    return true;
  } catch (error) {
    fail(error);
    return false;
  }
}
