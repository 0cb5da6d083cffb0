// How states, times and distances are put to the user.
import { Check, CircleHelp, Eye, Flag, HardHat, PersonStanding, X, type LucideIcon } from "lucide-preact";
import type { Hit, Point, Verdict } from "./api/client";

export const VERDICTS: Record<Verdict, { label: string; key: string; icon: LucideIcon }> = {
  person: { label: "Person", key: "P", icon: PersonStanding },
  unsure: { label: "Unsure", key: "U", icon: CircleHelp },
  rescuer: { label: "Rescuer", key: "R", icon: HardHat },
  not_person: { label: "Not a person", key: "N", icon: X },
};
export const STAGES = { assigned: "Assigned", en_route: "En route", reached: "Reached" };
export const OUTCOMES = {
  rescued: "Rescued",
  no_help_needed: "No help needed",
  deceased: "Deceased",
  nobody_there: "Nobody there",
};

export type Tone = Verdict | "waiting" | "done";

export function stateOf(hit: Hit): { tone: Tone; label: string; icon: LucideIcon } {
  if (hit.outcome) return { tone: "done", label: OUTCOMES[hit.outcome], icon: Check };
  if (hit.stage) return { tone: "person", label: STAGES[hit.stage], icon: Flag };
  if (hit.waiting || !hit.verdict) {
    return {
      tone: "waiting",
      label: hit.disputed ? "Disputed" : hit.verdict ? "Look again" : "To review",
      icon: Eye,
    };
  }
  return { tone: hit.verdict, ...VERDICTS[hit.verdict] };
}

export const percent = (share: number) => `${Math.round(share * 100)}%`;
export const number = new Intl.NumberFormat("en").format;
export const count = (n: number, noun: string) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const aFew = (names: string[]) =>
  names.length > 3 ? `${names.slice(0, 2).join(", ")} and ${names.length - 2} more` : names.join(", ");
export const metres = (m: number) => (m < 1000 ? `${Math.ceil(m)} m` : `${(m / 1000).toFixed(1)} km`);
export const degrees = ({ lat, lon }: Point) => `${lat.toFixed(6)}, ${lon.toFixed(6)}`;
export const size = (bytes: number) =>
  bytes < 1e9 ? `${Math.ceil(bytes / 1e6)} MB` : `${(bytes / 1e9).toFixed(1)} GB`;

export function duration(ms: number) {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}

const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const DATE_TIME = new Intl.DateTimeFormat(undefined, {
  dateStyle: "medium",
  timeStyle: "short",
  hourCycle: "h23",
});

export function clock(time: string) {
  const date = new Date(time);
  return (date.toDateString() === new Date().toDateString() ? TIME : DATE_TIME).format(date);
}

/** Along the great circle, with the bearing from true north. */
export function course(from: Point, to: Point) {
  const [a, b, east] = [from.lat, to.lat, to.lon - from.lon].map((degrees) => (degrees * Math.PI) / 180);
  const x = Math.cos(b) * Math.sin(east);
  const y = Math.cos(a) * Math.sin(b) - Math.sin(a) * Math.cos(b) * Math.cos(east);
  const z = Math.sin(a) * Math.sin(b) + Math.cos(a) * Math.cos(b) * Math.cos(east);
  const bearing = Math.round((Math.atan2(x, y) * 180) / Math.PI + 360) % 360;
  const compass = ["N", "NE", "E", "SE", "S", "SW", "W", "NW"][Math.round(bearing / 45) % 8];
  return { distance: Math.atan2(Math.hypot(x, y), z) * 6_371_000, bearing, compass };
}

export const hectares = (m2: number) => `${(m2 / 10_000).toFixed(m2 < 10_000 ? 2 : 1)} ha`;
export const COVERAGE = {
  searched: "Searched",
  pending: "Pending review",
  poor: "Poorly seen",
  unseen: "Unseen",
};
export const ZONES = {
  search: "Search",
  staging: "Staging: hits rank lower",
  no_fly: "No-fly",
  scrub: "Cover: scrub",
  forest: "Cover: forest",
  roofs: "Cover: roofs",
};
