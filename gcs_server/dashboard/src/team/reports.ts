// A team's reports wait on its phone until the station has them.
import { answer, api, forHit, isFinal, type TeamProgress } from "../api/client";
import { sendProgress } from "../review/Dispatch";
import { fail } from "../state/notices";
import { remembered } from "../state/preferences";

type Report = { teamId: string; hitId: string; progress?: TeamProgress; text?: string };
export const unsentReports = remembered<Report[]>("unsent-reports", []);
let sending = false;

export function report(one: Report) {
  unsentReports.value = [...unsentReports.value, one];
  sendReports(one.teamId);
}

export async function sendReports(teamId: string) {
  if (sending) return;
  sending = true;
  for (let next; (next = unsentReports.value.find((one) => one.teamId === teamId));) {
    const { hitId, progress, text } = next;
    try {
      if (progress) await sendProgress(hitId, progress);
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
