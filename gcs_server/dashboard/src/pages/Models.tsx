import { BrainCircuit, Check, Clock, TriangleAlert } from "lucide-preact";
import { useState } from "preact/hooks";
import { answer, api, type Shapes } from "../api/client";
import { Card, Confirm, Dialog, Empty, Fact, Sheet } from "../parts/basics";
import { useLoaded } from "../parts/hooks";
import { ImportButton } from "../parts/FileButton";
import { heardAt } from "../state/feed";
import { attempt, tell } from "../state/notices";
import { may } from "../state/session";
import "../styles/models.css";
import { clock, percent, size } from "../words";

type Model = Shapes["ModelCard"];
type Aircraft = Shapes["AircraftModels"];

const STEPS: Record<Shapes["OrderRow"]["step"], string> = {
  waiting: "Waiting",
  downloading: "Downloading",
  checking: "Building and checking",
  switching: "Switching",
  running: "Switched",
  refused: "Refused",
  abandoned: "Went back by itself",
};
const forModel = (model: Model) => ({ params: { path: { model_id: model.id } } });

export function ModelsPage() {
  const [changes, setChanges] = useState(0);
  const changed = () => setChanges((before) => before + 1);
  const registry = useLoaded(
    () => answer(api.GET("/api/v1/models")),
    [Math.floor(heardAt.value / 1000), changes],
  );
  const uploaded = (model: Model) => (changed(), tell(`${model.label} is checked and signed.`));
  return (
    <Sheet
      title="Models"
      actions={
        may("deploy") && (
          <ImportButton label="Upload a zipped bundle" accept=".zip" path="models" onDone={uploaded} />
        )
      }
    >
      {!!registry?.aircraft.length && (
        <Card title="On the aircraft">
          <ul class="fleet-models">
            {registry.aircraft.map((one) => (
              <AircraftRow key={one.aircraft_id} aircraft={one} changed={changed} />
            ))}
          </ul>
        </Card>
      )}
      {registry?.models.length === 0 && (
        <Empty icon={BrainCircuit} title="No model has been uploaded">
          Each aircraft runs its own. To send another, an engineer uploads a zip of its bundle's folder.
        </Empty>
      )}
      <div class="cards">
        {registry?.models.map((one) => (
          <ModelCard key={one.id} model={one} fleet={registry.aircraft} changed={changed} />
        ))}
      </div>
    </Sheet>
  );
}

function AircraftRow({ aircraft, changed }: { aircraft: Aircraft; changed: () => void }) {
  const { name, running, rollback, order } = aircraft;
  const [asking, setAsking] = useState(false);
  const failed = order?.step === "refused" || order?.step === "abandoned";
  const Icon = failed ? TriangleAlert : order?.step === "running" ? Check : Clock;
  const action = rollback?.id === (running?.id ?? null) ? "Call off" : "Roll back";
  async function rollBack(body: Shapes["NewDeployment"]) {
    await answer(api.POST("/api/v1/model-rollbacks", { body }));
    changed();
  }
  return (
    <li>
      <div class="row">
        <span class="runs">
          <strong>{name}</strong>
          <span class="quiet">
            {running
              ? `Runs ${running.label}${running.id ? "" : ", its own"}`
              : "Has not yet called in over the network"}
          </span>
        </span>
        {rollback && may("roll_back") && (
          <button aria-label={`${action} ${name}`} onClick={() => setAsking(true)}>
            {action}
          </button>
        )}
      </div>
      {order && (
        <p class={failed ? "warning" : "info"}>
          <Icon />
          <span>
            <strong>{STEPS[order.step]}</strong>
            {order.share !== null && ` ${percent(order.share)}`}
            {order.detail && `: ${order.detail}`}
            <small>
              {order.ordered_by} ordered {order.model.label} at {clock(order.ordered_at)}
              {order.while_armed && ", even while armed"}
            </small>
          </span>
        </p>
      )}
      {order?.step === "downloading" && (
        <progress aria-label={`Download to ${name}`} value={order.share ?? 0} />
      )}
      {asking && rollback && (
        <OrderDialog
          title={action}
          fleet={[aircraft]}
          give={rollBack}
          onClose={() => setAsking(false)}
          explanation={`${name} will run ${rollback.label}.`}
        />
      )}
    </li>
  );
}

function ModelCard({ model, fleet, changed }: { model: Model; fleet: Aircraft[]; changed: () => void }) {
  const [open, setOpen] = useState<"order" | "notes">();
  const close = () => setOpen(undefined);
  const runners = fleet.filter((one) => one.running?.id === model.id);
  async function deploy(body: Shapes["NewDeployment"]) {
    await answer(api.POST("/api/v1/models/{model_id}/deployments", { ...forModel(model), body }));
    changed();
  }
  const remove = () => answer(api.DELETE("/api/v1/models/{model_id}", forModel(model))).then(changed);
  return (
    <Card title={model.label} hint={`Uploaded by ${model.uploaded_by} at ${clock(model.uploaded_at)}`}>
      {runners.length > 0 && (
        <div class="row">
          {runners.map((one) => (
            <span class="chip done">
              <Check /> {one.name}
            </span>
          ))}
        </div>
      )}
      <dl class="facts">
        <Fact name="Cameras" value={model.spectra.join(", ")} />
        <Fact name="Person length" value={`${model.person_px} px`} />
        <Fact name="Threshold" value={percent(model.threshold)} />
        <Fact name="Size" value={size(model.size_bytes)} />
        <Fact name="Canaries" value={`${model.canaries}`} />
        <Fact name="Variants" value={model.variants.join(", ") || "none"} />
      </dl>
      <dl class="model-terms">
        <dt>Accuracy</dt>
        {Object.entries(model.accuracy).map(([measure, value]) => (
          <dd>
            {measure}: {value.toFixed(3)}
          </dd>
        ))}
        {!Object.keys(model.accuracy).length && <dd>Not measured</dd>}
        <dt>Trained on</dt>
        <dd>{model.training_data.join("; ") || "Not stated"}</dd>
        <dt>Licence</dt>
        <dd>{model.licence}</dd>
      </dl>
      <div class="row">
        {may("deploy") && (
          <button class="primary" disabled={!fleet.length} onClick={() => setOpen("order")}>
            Deploy
          </button>
        )}
        {model.has_notes && <button onClick={() => setOpen("notes")}>Read its notes</button>}
        {may("deploy") && !runners.length && (
          <Confirm
            label="Remove"
            question={`${model.label} will be deleted from the station.`}
            action={remove}
          />
        )}
      </div>
      {open === "order" && (
        <OrderDialog
          title="Deploy"
          fleet={fleet}
          give={deploy}
          onClose={close}
          explanation={`Each aircraft fetches ${model.label} and tries it, and switches only if it finds its canaries and is quick enough.`}
        />
      )}
      {open === "notes" && <Notes model={model} onClose={close} />}
    </Card>
  );
}

function OrderDialog(props: {
  title: string;
  explanation: string;
  fleet: Aircraft[];
  give: (order: Shapes["NewDeployment"]) => Promise<unknown>;
  onClose: () => void;
}) {
  const { title, explanation, fleet, give, onClose } = props;
  function submit(event: SubmitEvent) {
    event.preventDefault();
    const form = new FormData(event.currentTarget as HTMLFormElement);
    const chosen = fleet.length > 1 ? (form.get("aircraft") as string) : fleet[0].aircraft_id;
    onClose();
    attempt(() => give({ aircraft_ids: chosen === "all" ? null : [chosen], while_armed: form.has("armed") }));
  }
  return (
    <Dialog title={title} onClose={onClose}>
      <form class="model-order" onSubmit={submit}>
        <p>{explanation}</p>
        {fleet.length > 1 && (
          <select name="aircraft" aria-label="Aircraft" required>
            <option value="">Choose the aircraft</option>
            <option value="all">All {fleet.length} aircraft</option>
            {fleet.map((one) => (
              <option value={one.aircraft_id}>{one.name}</option>
            ))}
          </select>
        )}
        <label class="check">
          <input type="checkbox" name="armed" /> Even while armed, without waiting for the landing
        </label>
        <div class="row end">
          <button type="button" onClick={onClose}>
            Cancel
          </button>
          <button class="primary">{title}</button>
        </div>
      </form>
    </Dialog>
  );
}

function Notes({ model, onClose }: { model: Model; onClose: () => void }) {
  const notes = useLoaded(() => answer(api.GET("/api/v1/models/{model_id}/notes", forModel(model))), []);
  return (
    <Dialog title={model.label} onClose={onClose} full>
      <pre class="model-notes" tabIndex={0}>
        {notes?.text}
      </pre>
    </Dialog>
  );
}
