// What surrounds every page: the top bar, the banners and the notices.
import { BellRing, Moon, Sun, TriangleAlert, Volume2, VolumeX, WifiOff, X } from "lucide-preact";
import { useEffect } from "preact/hooks";
import logo from "./logo.svg";
import { Age, IconButton } from "./parts/basics";
import { alarms, heardAt, incident, incidentId, incidents, inTouch } from "./state/feed";
import { acknowledgeAll, arrivals, arrivedAt, waiting } from "./state/hits";
import { agentAlarms } from "./state/fleet";
import { go } from "./state/navigation";
import { failure, notice } from "./state/notices";
import { dark, soundOn } from "./state/preferences";
import { open } from "./state/review";
import { may, session } from "./state/session";
import { chime, soundReady } from "./state/sound";
import { vehicleAlarms } from "./state/vehicles";
import { aFew, count, percent } from "./words";

export function TopBar() {
  const current = incident.value;
  const audible = soundOn.value && soundReady.value;
  useEffect(() => {
    const queued = may("view") && waiting.value.length ? `(${waiting.value.length}) ` : "";
    document.title = `${queued}${current?.exercise ? "EXERCISE " : ""}${current?.name ?? ""} · Skysweep`;
  });
  return (
    <header class={current?.exercise ? "top exercise" : "top"}>
      <img src={logo} alt="Skysweep" width={32} height={32} />
      <h1>{current?.name}</h1>
      {current?.exercise && <span class="chip exercise">Exercise</span>}
      {current?.closed_at && <span class="chip">Closed</span>}
      <span class="spacer">{may("view") && <NewHits />}</span>
      <span class={inTouch.value ? "link" : "link lost"}>{inTouch.value ? "Live" : "Offline"}</span>
      <span class="user">{session.value!.user.name}</span>
      <IconButton
        icon={audible ? Volume2 : VolumeX}
        label={audible ? "Turn sound off" : "Turn sound on"}
        onClick={() => (soundOn.value = !audible)}
      />
      <IconButton
        icon={dark.value ? Sun : Moon}
        label={dark.value ? "Light theme" : "Dark theme"}
        onClick={() => (dark.value = !dark.value)}
      />
    </header>
  );
}

function NewHits() {
  const fresh = arrivals.value;
  useEffect(() => arrivedAt.subscribe((at) => at > 0 && chime()), []);
  return (
    <span role="status">
      {fresh.length > 0 && (
        <button class="new-hits" onClick={() => (open(fresh[0]), acknowledgeAll())}>
          <BellRing />
          {fresh.length > 1 ? `${count(fresh.length, "new hit")}, best ` : "New hit: "}
          {fresh[0].name}, {percent(fresh[0].score)}
        </button>
      )}
    </span>
  );
}

/** One line for each kind of trouble, however many aircraft have it. */
function folded(troubles: [name: string, trouble: string][]) {
  return [...new Set(troubles.map(([, trouble]) => trouble))].map((kind) => {
    const [first, ...others] = troubles.flatMap(([name, trouble]) => (trouble === kind ? name : []));
    const also = aFew(others);
    return `${first} ${kind}.${also && ` The same goes for ${also}.`}`;
  });
}

export function Banners() {
  const elsewhere = incidents.value.filter(
    (one) => one.id !== incidentId.value && !one.exercise && one.waiting,
  );
  return (
    <div class="banners" role="alert">
      {!inTouch.value && (
        <p class="lost">
          <WifiOff />
          <span>
            Out of touch with the station. This is how things stood{" "}
            <span aria-live="off">
              <Age time={heardAt.value} />
            </span>
            .
          </span>
        </p>
      )}
      {failure.value && (
        <p class="lost">
          <TriangleAlert /> <span>{failure.value}</span>
          <IconButton icon={X} label="Close the message" onClick={() => (failure.value = null)} />
        </p>
      )}
      {[...folded(vehicleAlarms.value), ...folded(agentAlarms.value), ...alarms.value].map((alarm) => (
        <p>
          <TriangleAlert /> <span>{alarm[0].toUpperCase() + alarm.slice(1)}</span>
        </p>
      ))}
      {elsewhere.slice(0, 1).map((one) => (
        <p>
          <span>
            {count(one.waiting, "hit")} to review in {one.name}.
          </span>
          <button onClick={() => ((incidentId.value = one.id), go("hits"))}>Go there</button>
        </p>
      ))}
    </div>
  );
}

export function Notices() {
  return (
    <div class="notices" role="status">
      {notice.value && (
        <p>
          <span>{notice.value.text}</span>
          {notice.value.actions?.map(([label, action]) => (
            <button onClick={() => ((notice.value = null), action())}>{label}</button>
          ))}
        </p>
      )}
    </div>
  );
}
