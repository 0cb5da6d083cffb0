// A team's reports wait on its phone until the station has them.
import { answer, api, forHit, isFinal, type TeamProgress } from "../api/client";
import { sendProgress } from "../review/Dispatch";
import { fail } from "../state/notices";
import { remembered } from "../state/preferences";

type Report = { teamId: string; hitId: string; madeAt: number; progress?: TeamProgress; text?: string };
export const unsentReports = remembered<Report[]>("unsent-reports", []);
let sending = false;

export function report(one: Omit<Report, "madeAt">) {
  // The station weighs a late report against what it has heard since, which must not be the phone's older ones.
  const stands = (old: Report) => !(one.progress && old.progress && old.hitId === one.hitId);
  unsentReports.value = [...unsentReports.value.filter(stands), { ...one, madeAt: Date.now() }];
  sendReports(one.teamId);
}

export async function sendReports(teamId: string) {
  if (sending) return;
  sending = true;
  for (let next; (next = unsentReports.value.find((one) => one.teamId === teamId));) {
    const { hitId, madeAt, progress, text } = next;
    const waited_s = Math.max(0, Date.now() - madeAt) / 1000;
    try {
      if (progress) await sendProgress(hitId, { ...progress, waited_s });
      if (text) await answer(api.POST("/api/v1/hits/{hit_id}/notes", { ...forHit(hitId), body: { text } }));
    } catch (error) {
      if (!isFinal(error) || error.status === 401) break;
      fail(
        error,
        `The report "${text ?? progress!.outcome ?? progress!.stage}" was refused. Give it by radio`,
      );
    }
    unsentReports.value = unsentReports.value.filter((one) => one !== next);
  }
  sending = false;
}
