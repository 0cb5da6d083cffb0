import { X, type LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Hit } from "../api/client";
import { now } from "../state/feed";
import { attempt } from "../state/notices";
import { duration, stateOf } from "../words";

type Children = { children?: ComponentChildren };

export function IconButton(props: {
  icon: LucideIcon;
  label: string;
  onClick: () => void;
  pressed?: boolean;
  disabled?: boolean;
}) {
  const { icon: Icon, label, onClick, pressed, disabled } = props;
  return (
    <button
      type="button"
      class="icon"
      aria-label={label}
      title={label}
      aria-pressed={pressed}
      disabled={disabled}
      onClick={onClick}
    >
      <Icon />
    </button>
  );
}

export function State({ hit }: { hit: Hit }) {
  const { tone, label, icon: Icon } = stateOf(hit);
  return (
    <span class={`chip ${tone}`}>
      <Icon /> {label}
    </span>
  );
}

export const Age = ({ time }: { time: string | number }) => (
  <>{duration(now.value - new Date(time).getTime())} ago</>
);

export const Fact = ({ name, value }: { name: string; value: string }) => (
  <div>
    <dt>{name}</dt>
    <dd>{value}</dd>
  </div>
);

export function Empty({ icon: Icon, title, children }: { icon: LucideIcon; title: string } & Children) {
  return (
    <div class="empty">
      <Icon />
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

export function Sheet({
  title,
  actions,
  children,
}: { title: string; actions?: ComponentChildren } & Children) {
  return (
    <div class="sheet" tabIndex={0} role="region" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {actions}
      </header>
      {children}
    </div>
  );
}

export function Card({ title, hint, children }: { title: string; hint?: string } & Children) {
  return (
    <section class="card">
      <h3>{title}</h3>
      {hint && <p class="quiet">{hint}</p>}
      {children}
    </section>
  );
}

export function Dialog({
  title,
  onClose,
  full,
  children,
}: { title: string; onClose: () => void; full?: boolean } & Children) {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current!.showModal(), []);
  return (
    <dialog ref={dialog} class={full ? "full" : ""} aria-label={title} onClose={onClose}>
      <header>
        <h2>{title}</h2>
        <IconButton icon={X} label="Close" onClick={onClose} />
      </header>
      {children}
    </dialog>
  );
}

/** A button for what cannot be taken back. */
export function Confirm({
  label,
  question,
  action,
}: {
  label: string;
  question: string;
  action: () => Promise<unknown>;
}) {
  const [asking, setAsking] = useState(false);
  return (
    <>
      <button onClick={() => setAsking(true)}>{label}</button>
      {asking && (
        <Dialog title={label} onClose={() => setAsking(false)}>
          <p>{question}</p>
          <div class="row end">
            <button onClick={() => setAsking(false)}>Cancel</button>
            <button class="danger" onClick={() => (setAsking(false), attempt(action))}>
              {label}
            </button>
          </div>
        </Dialog>
      )}
    </>
  );
}

/** One line of text and a button. Any further fields come as children, and reach `action` in the form's data. */
export function LineForm(
  props: {
    label: string;
    button: string;
    maxLength?: number;
    action: (text: string, form: FormData) => Promise<unknown>;
  } & Children,
) {
  const [busy, setBusy] = useState(false);
  async function submit(event: SubmitEvent) {
    event.preventDefault();
    const form = event.currentTarget as HTMLFormElement;
    const data = new FormData(form);
    setBusy(true);
    if (await attempt(() => props.action(data.get("text") as string, data))) form.reset();
    setBusy(false);
  }
  return (
    <form class="row" onSubmit={submit}>
      <input
        name="text"
        required
        pattern=".*\S.*"
        autocomplete="off"
        maxLength={props.maxLength ?? 80}
        placeholder={props.label}
        aria-label={props.label}
      />
      {props.children}
      <button disabled={busy}>{props.button}</button>
    </form>
  );
}
