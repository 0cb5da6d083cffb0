// Sends a card's files to the station. It goes on whichever page is open.
import { signal } from "@preact/signals";
import { answer, api, forIncident, Refusal } from "../api/client";
import { sendFile } from "../api/files";
import { count } from "../words";
import { incidentId } from "./feed";
import { go } from "./navigation";
import { fail } from "./notices";
import { may } from "./session";

type Named = [name: string, file: File];
export const sending = signal<{ id: string; sent: number; total: number; stop: AbortController } | null>(
  null,
);
export const forUpload = (upload_id: string) => ({ params: { path: { upload_id } } });

export async function upload(files: Named[]) {
  if (!files.length) return;
  if (sending.value) return fail(new Refusal(409, "another upload is still being sent"));
  const stop = new AbortController();
  try {
    const name = (files.length === 1 ? files[0][0] : count(files.length, "file")).slice(-80);
    const { id } = await answer(
      api.POST("/api/v1/incidents/{incident_id}/uploads", {
        ...forIncident(incidentId.value!),
        body: { name },
      }),
    );
    const total = files.reduce((sum, [, file]) => sum + file.size, 0);
    let done = 0;
    for (const [path, file] of files) {
      const show = (bytes: number) => (sending.value = { id, sent: done + bytes, total, stop });
      show(0);
      await sendFile(`uploads/${id}/files`, path, file, show, stop.signal);
      done += file.size;
    }
    await answer(api.POST("/api/v1/uploads/{upload_id}/search", forUpload(id)));
  } catch (error) {
    if (!stop.signal.aborted) fail(error, "The upload stopped, and nothing of it has been searched");
  }
  sending.value = null;
}

async function filesIn(entry: FileSystemEntry): Promise<Named[]> {
  if (entry.isFile) {
    return [
      [
        entry.fullPath.slice(1),
        await new Promise((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject)),
      ],
    ];
  }
  // A reader gives a folder's entries a hundred at a time.
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const found: Named[] = [];
  for (;;) {
    const entries = await new Promise<FileSystemEntry[]>((resolve, reject) =>
      reader.readEntries(resolve, reject),
    );
    if (!entries.length) return found;
    for (const one of entries)
      if (!/^(\.|System Volume Information$)/.test(one.name)) found.push(...(await filesIn(one)));
  }
}

const carriesFiles = (event: DragEvent) => event.dataTransfer!.types.includes("Files");
// Left to itself, a browser would leave the dashboard to show a dropped photo.
addEventListener("dragover", (event) => carriesFiles(event) && event.preventDefault());
addEventListener("drop", async (event) => {
  if (!carriesFiles(event)) return;
  event.preventDefault();
  if (!may("operate")) return fail(new Refusal(403, "only an operator can have files searched"));
  const dropped = [...event.dataTransfer!.items].map(async (item): Promise<Named[]> => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    return entry ? filesIn(entry) : file ? [[file.name, file]] : [];
  });
  go("uploads");
  Promise.all(dropped).then(
    (files) => upload(files.flat()),
    (error) => fail(new Refusal(0, error.message), "The files could not be read"),
  );
});
addEventListener("beforeunload", (event) => sending.value && event.preventDefault());
