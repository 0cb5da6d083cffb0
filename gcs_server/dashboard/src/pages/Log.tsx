import { useState } from "preact/hooks";
import { answer, api } from "../api/client";
import { Sheet } from "../parts/basics";
import { History } from "../parts/History";
import { useLoaded } from "../parts/hooks";
import { incidentId, lastLogId } from "../state/feed";

const PAGE = 200;

export function LogPage() {
  const [before, setBefore] = useState<number>();
  const params = { path: { incident_id: incidentId.value! }, query: { before } };
  const entries =
    useLoaded(
      () => answer(api.GET("/api/v1/incidents/{incident_id}/log", { params })),
      [before, lastLogId.value],
    ) ?? [];
  return (
    <Sheet
      title="Log"
      actions={
        <div class="row">
          {before && <button onClick={() => setBefore(undefined)}>Newest</button>}
          {entries.length === PAGE && <button onClick={() => setBefore(entries.at(-1)!.id)}>Older</button>}
        </div>
      }
    >
      <div class="card">
        <History entries={entries} />
      </div>
    </Sheet>
  );
}
