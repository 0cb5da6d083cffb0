import { useState } from "preact/hooks";
import { answer, api, type Shapes } from "../api/client";
import { Card, Confirm, LineForm, Sheet } from "../parts/basics";
import { useLoaded } from "../parts/hooks";
import { ImportButton } from "../parts/FileButton";
import { InvitationDialog, type Invitation } from "../parts/sharing";
import { lastLogId, maps } from "../state/feed";
import { tell } from "../state/notices";
import { may, session, signOut } from "../state/session";
import { clock } from "../words";

const ROLES: Record<Shapes["NewInvitation"]["role"], string> = {
  responder: "Responder: reviews and dispatches",
  viewer: "Viewer: only looks",
  operator: "Operator: also aircraft, incidents and maps",
  engineer: "Engineer: deploys models, and takes archives",
  admin: "Admin: everything",
};

export function SettingsPage() {
  const { user } = session.value!;
  return (
    <Sheet title="Settings">
      <div class="cards">
        <Card title={user.name} hint={`This browser is signed in as ${user.role}.`}>
          <Confirm label="Sign out" question="To sign in again you will need a new link." action={signOut} />
        </Card>
        {may("operate") && <Maps />}
        {may("administer") && <Accounts />}
      </div>
    </Sheet>
  );
}

function Accounts() {
  const accounts = useLoaded(() => answer(api.GET("/api/v1/accounts")), [lastLogId.value]) ?? [];
  const [invitation, setInvitation] = useState<Invitation>();
  async function invite(name: string, form: FormData) {
    const role = form.get("role") as keyof typeof ROLES;
    setInvitation({ ...(await answer(api.POST("/api/v1/invitations", { body: { name, role } }))), name });
  }
  return (
    <Card title="Who is signed in" hint="Each person gets a link that works once.">
      <ul class="list">
        {accounts.map((one) => (
          <li key={one.id}>
            <span class="about">
              <strong>{one.name}</strong>
              <small>
                {one.role}, since {clock(one.signed_in_at)}
              </small>
            </span>
            {one.id !== session.value!.user.id && (
              <Confirm
                label="Revoke"
                question={`${one.name} will be signed out at once.`}
                action={() =>
                  answer(
                    api.DELETE("/api/v1/accounts/{account_id}", { params: { path: { account_id: one.id } } }),
                  )
                }
              />
            )}
          </li>
        ))}
      </ul>
      <LineForm label="Name of a person" button="Invite" action={invite}>
        <select name="role" aria-label="Role">
          {Object.entries(ROLES).map(([role, label]) => (
            <option value={role}>{label}</option>
          ))}
        </select>
      </LineForm>
      {invitation && <InvitationDialog invitation={invitation} onClose={() => setInvitation(undefined)} />}
    </Card>
  );
}

function Maps() {
  return (
    <Card title="Maps" hint="Raster MBTiles or PMTiles, or a GeoTIFF orthophoto. They work with no internet.">
      <ul class="list">
        {maps.value.map((one) => (
          <li key={one.id}>
            <span class="about">
              <strong>{one.name}</strong>
              <small>
                Zoom {one.min_zoom} to {one.max_zoom}
              </small>
            </span>
            <Confirm
              label="Remove"
              question={`Remove the map ${one.name}?`}
              action={() =>
                answer(api.DELETE("/api/v1/maps/{map_id}", { params: { path: { map_id: one.id } } }))
              }
            />
          </li>
        ))}
      </ul>
      <ImportButton
        label="Import a map"
        path="maps"
        accept=".mbtiles,.pmtiles,.tif,.tiff"
        onDone={({ name }: Shapes["MapRow"]) => tell(`Imported ${name}`)}
      />
    </Card>
  );
}
