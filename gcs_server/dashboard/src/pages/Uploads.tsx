import { HardDriveUpload, TriangleAlert } from "lucide-preact";
import { answer, api, forIncident, type Shapes } from "../api/client";
import { Card, Sheet } from "../parts/basics";
import { useLoaded } from "../parts/hooks";
import { FileButton } from "../parts/FileButton";
import { heardAt, incidentId } from "../state/feed";
import { attempt } from "../state/notices";
import { forUpload, sending, upload } from "../state/uploading";
import { clock, count, size } from "../words";

export function UploadsPage() {
  const uploads = useLoaded(
    () => answer(api.GET("/api/v1/incidents/{incident_id}/uploads", forIncident(incidentId.value!))),
    [Math.floor(heardAt.value / 1000), sending.value?.id],
  );
  const take = (files: File[]) => upload(files.map((file) => [file.webkitRelativePath || file.name, file]));
  return (
    <Sheet title="Search a card">
      <div class="drop">
        <HardDriveUpload />
        <p>
          Drop an SD card's folder, photos or a video anywhere on the page. Include a video's subtitle file or
          flight log.
        </p>
        <div class="row">
          <FileButton label="Choose files" multiple disabled={!!sending.value} onFiles={take} />
          <FileButton label="Choose a folder" folder disabled={!!sending.value} onFiles={take} />
        </div>
      </div>
      <div class="cards">
        {uploads?.map((one) => (
          <UploadCard key={one.id} upload={one} />
        ))}
      </div>
    </Sheet>
  );
}

function UploadCard({ upload }: { upload: Shapes["Upload"] }) {
  const mine = sending.value?.id === upload.id ? sending.value : null;
  const { state, frames, estimated_frames, skipped } = upload;
  const busy = !!mine || state === "queued" || state === "searching";
  const summary = {
    receiving: mine
      ? `Sending, ${size(mine.sent)} of ${size(mine.total)}`
      : "Not all files have arrived. Nothing has been searched.",
    queued: "Waiting for another search to end",
    searching: frames ? `Searching, ${frames} of ${count(estimated_frames, "frame")}` : "Searching",
    done: `Done: ${count(upload.hits, "hit")} in ${count(frames, "frame")}`,
    failed: `Failed: ${upload.problem}`,
    cancelled: "Cancelled before the end. The hits found so far stay.",
  }[state];
  const share = mine ? mine.sent / mine.total : frames / estimated_frames;
  const cancel = () => (
    mine?.stop.abort(),
    answer(api.POST("/api/v1/uploads/{upload_id}/cancel", forUpload(upload.id)))
  );
  const resume = () => answer(api.POST("/api/v1/uploads/{upload_id}/search", forUpload(upload.id)));
  const remove = () => answer(api.DELETE("/api/v1/uploads/{upload_id}", forUpload(upload.id)));
  return (
    <Card title={upload.name} hint={clock(upload.started_at)}>
      <p class={busy || state === "done" ? "" : "warning"}>{summary}</p>
      {busy && <progress aria-label={summary} {...(share > 0 && { value: share })} />}
      {skipped.length > 0 && (
        <>
          <p class="warning">
            <TriangleAlert /> {count(skipped.length, "file")} not searched
          </p>
          <ul class="skipped" tabIndex={0} aria-label="Files not searched">
            {skipped.map(({ file, reason }) => (
              <li>
                <strong>{file}</strong>: {reason}
              </li>
            ))}
          </ul>
        </>
      )}
      {upload.notes.slice(0, 5).map((note) => (
        <p class="info">{note}</p>
      ))}
      <div class="row">
        {busy ? (
          <button onClick={() => attempt(cancel)}>Cancel</button>
        ) : (
          <button onClick={() => attempt(remove)}>Remove from this list</button>
        )}
        {!busy && state !== "done" && (
          <button onClick={() => attempt(resume)}>Search what has arrived</button>
        )}
      </div>
    </Card>
  );
}
