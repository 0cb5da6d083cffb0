import type { Shapes } from "../api/client";
import { clock } from "../words";

export function History({ entries }: { entries: Shapes["LogRow"][] }) {
  return (
    <ol class="history">
      {entries.map((entry) => (
        <li key={entry.id}>
          <time dateTime={entry.time}>{clock(entry.time)}</time>
          <span>
            <strong>{entry.actor}</strong> {entry.text}
          </span>
        </li>
      ))}
    </ol>
  );
}
