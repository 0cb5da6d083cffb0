import { computed } from "@preact/signals";
import type { Shapes } from "../api/client";
import { aircraft, incidentId, now } from "./feed";

type Aircraft = Shapes["AircraftRow"];
const SILENT_AFTER_MS = 20_000;

/** The aircraft that have reported for the open incident. */
export const flying = computed(() =>
  aircraft.value.filter((one) => one.incident_id === incidentId.value && one.heard_at),
);
export const isSilent = (one: Aircraft) =>
  !one.heard_at || now.value - Date.parse(one.heard_at) > SILENT_AFTER_MS;
