import { PAGE_HEADERS, Refusal } from "./client";

/** `fetch` cannot say how far an upload has got. */
export function sendFile<T>(
  path: string,
  name: string,
  file: File,
  progress: (bytes: number) => void,
  stop?: AbortSignal,
) {
  return new Promise<T>((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", `/api/v1/${path}?name=${encodeURIComponent(name)}`);
    for (const [header, value] of Object.entries(PAGE_HEADERS)) request.setRequestHeader(header, value);
    request.responseType = "json";
    request.upload.onprogress = (event) => progress(event.loaded);
    request.onload = () =>
      request.status < 300
        ? resolve(request.response)
        : reject(new Refusal(request.status, request.response?.detail));
    request.onerror = request.onabort = reject;
    stop?.addEventListener("abort", () => request.abort());
    request.send(file);
  });
}
