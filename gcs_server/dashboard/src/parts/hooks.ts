import { useEffect, useRef, useState } from "preact/hooks";
import { isFinal } from "../api/client";

/**
 * Loads again when a dependency changes, and until it succeeds. Any answer newer than the one on show is
 * taken, or on a slow network each might be outdated before it came.
 */
export function useLoaded<T>(load: () => Promise<T>, dependencies: unknown[]) {
  const [value, setValue] = useState<T>();
  const turns = useRef({ asked: 0, shown: 0 }).current;
  useEffect(() => {
    let wanted = true;
    const turn = ++turns.asked;
    async function ask() {
      try {
        const loaded = await load();
        if (turn > turns.shown) ((turns.shown = turn), setValue(loaded));
      } catch (error) {
        if (!isFinal(error)) setTimeout(() => wanted && ask(), 2000);
      }
    }
    ask();
    return () => void (wanted = false);
  }, dependencies);
  return value;
}

/** Single keys, except while typing or in a dialog. A key held down counts once, unless it is an arrow. */
export function useKeys(actions: Record<string, () => void>) {
  const current = useRef(actions);
  current.current = actions;
  useEffect(() => {
    function press(event: KeyboardEvent) {
      const typing = (event.target as Element).closest?.("input, select, textarea");
      const action = current.current[event.key.length === 1 ? event.key.toUpperCase() : event.key];
      const held = event.repeat && !event.key.startsWith("Arrow");
      if (
        !action ||
        typing ||
        held ||
        event.defaultPrevented ||
        event.ctrlKey ||
        event.metaKey ||
        event.altKey
      )
        return;
      if (document.querySelector("dialog[open]")) return;
      event.preventDefault();
      action();
    }
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  }, []);
}
