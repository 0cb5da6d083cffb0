// Getting text off the page: the clipboard, a file, a QR code.
import { Copy } from "lucide-preact";
import { encode } from "uqr";
import { located, type Hit, type Shapes } from "../api/client";
import { tell } from "../state/notices";
import { session } from "../state/session";
import { clock, degrees } from "../words";
import { Dialog } from "./basics";

export function CopyLine({ label, text }: { label: string; text: string }) {
  function copy(event: MouseEvent) {
    // The Clipboard API is missing on a plain-HTTP network, and this works everywhere.
    getSelection()!.selectAllChildren((event.currentTarget as Element).querySelector("code")!);
    if (document.execCommand("copy")) tell(`Copied ${text}`);
  }
  return (
    <button class="copy-line" onClick={copy} title="Copy">
      <span>{label}</span>
      <code>{text}</code>
      <Copy />
    </button>
  );
}

/** A detail may be older than the hit's last move, and nobody must be sent to the old place. */
export function coordinateLines(hit: Hit, detail?: Shapes["HitDetail"]) {
  const forms = detail?.hit.lat === hit.lat && detail.hit.lon === hit.lon ? detail.coordinates : null;
  const lines = {
    Degrees: forms?.degrees ?? (located(hit) && degrees(hit)),
    Minutes: forms?.degrees_minutes,
    UTM: forms?.utm,
    MGRS: forms?.mgrs,
  };
  return Object.entries(lines).filter((line): line is [string, string] => !!line[1]);
}

export function Coordinates({ hit, detail }: { hit: Hit; detail?: Shapes["HitDetail"] }) {
  return (
    <div>
      {coordinateLines(hit, detail).map(([label, text]) => (
        <CopyLine label={label} text={text} />
      ))}
    </div>
  );
}

export function saveText(name: string, text: string, type = "application/octet-stream") {
  const href = URL.createObjectURL(new Blob([text], { type }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}

export type Invitation = Shapes["SignInCode"] & { name: string };

export function InvitationDialog({ invitation, onClose }: { invitation: Invitation; onClose: () => void }) {
  const isLocal = (url: string) => /^(localhost|127\.|\[::1\])/.test(new URL(url).hostname);
  const origin = isLocal(location.origin) ? session.value!.station_url : location.origin;
  const link = `${origin}/#sign-in=${invitation.code}`;
  const { data, size } = encode(link, { border: 3, ecc: "M" });
  const squares = data.flatMap((row, y) => row.map((black, x) => (black ? `M${x} ${y}h1v1h-1z` : "")));
  return (
    <Dialog title={`Sign in ${invitation.name}`} onClose={onClose}>
      <svg class="qr" viewBox={`0 0 ${size} ${size}`} role="img" aria-label="QR code of the sign-in link">
        <path d={squares.join("")} />
      </svg>
      <p>Scan this on the station's Wi-Fi. It expires at {clock(invitation.expires_at)}.</p>
      {isLocal(origin) && (
        <p class="warning">
          The station serves only this computer. For phones, start it with <code>--host 0.0.0.0</code>.
        </p>
      )}
      <CopyLine label="Link" text={link} />
    </Dialog>
  );
}
