import { effect, signal } from "@preact/signals";

/** A signal that outlasts the page. */
export function remembered<T>(name: string, initial: T) {
  const stored = localStorage.getItem(name);
  const value = signal<T>(stored === null ? initial : JSON.parse(stored));
  value.subscribe((now) => now !== initial && localStorage.setItem(name, JSON.stringify(now)));
  value.subscribe((now) => now === initial && localStorage.removeItem(name));
  return value;
}

export const dark = remembered("dark", matchMedia("(prefers-color-scheme: dark)").matches);
export const soundOn = remembered("sound", true);
effect(() => void (document.documentElement.dataset.theme = dark.value ? "dark" : "light"));

const phoneQuery = matchMedia("(max-width: 900px)");
export const onPhone = signal(phoneQuery.matches);
phoneQuery.addEventListener("change", () => (onPhone.value = phoneQuery.matches));
