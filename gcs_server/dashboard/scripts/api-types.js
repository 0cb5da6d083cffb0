// Writes the API's TypeScript types from the station's own OpenAPI schema.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import openapiTS, { astToString } from "openapi-typescript";

const program = "import json, gcs_server.web.app as web; print(json.dumps(web.create_app().openapi()))";
const printed = execFileSync(process.env.PYTHON ?? "python", ["-c", program], { cwd: "../.." });
// The client's own types turn tuples into arrays, so they are arrays from the start.
const schema = JSON.parse(printed, (_, value) =>
  value?.prefixItems ? { type: "array", items: value.prefixItems[0] } : value,
);
writeFileSync("src/api/schema.d.ts", astToString(await openapiTS(schema)));
