import { Upload } from "lucide-preact";
import { useRef, useState } from "preact/hooks";
import { sendFile } from "../api/files";
import { attempt } from "../state/notices";
import { percent } from "../words";

type Props = { label: string; accept?: string; multiple?: boolean; folder?: boolean; disabled?: boolean };

export function FileButton({
  label,
  accept,
  multiple,
  folder,
  disabled,
  onFiles,
}: Props & { onFiles: (files: File[]) => void }) {
  const input = useRef<HTMLInputElement>(null);
  function take() {
    const files = [...input.current!.files!];
    input.current!.value = "";
    if (files.length) onFiles(files);
  }
  return (
    <>
      <button disabled={disabled} onClick={() => input.current!.click()}>
        <Upload /> {label}
      </button>
      <input
        ref={input}
        type="file"
        hidden
        accept={accept}
        multiple={multiple}
        {...{ webkitdirectory: folder }}
        onChange={take}
      />
    </>
  );
}

/** Sends one file to a route, and shows how far it has got. */
export function ImportButton<T>({
  path,
  onDone,
  ...button
}: Props & { path: string; onDone: (answer: T) => void }) {
  const [sent, setSent] = useState<number>();
  async function send([file]: File[]) {
    setSent(0);
    await attempt(async () =>
      onDone(await sendFile<T>(path, file.name.slice(-80), file, (bytes) => setSent(bytes / file.size))),
    );
    setSent(undefined);
  }
  const label = sent === undefined ? button.label : sent < 1 ? `Sending, ${percent(sent)}` : "Reading it";
  return <FileButton {...button} label={label} disabled={sent !== undefined} onFiles={send} />;
}
