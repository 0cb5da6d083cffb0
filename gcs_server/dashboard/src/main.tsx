import "@fontsource-variable/inter/wght.css";
import { render } from "preact";
import { App } from "./App";
import { openSession } from "./state/session";
import "./styles/base.css";
import "./styles/shell.css";
import "./styles/review.css";
import "./styles/map.css";
import "./styles/pages.css";
import "./styles/planning.css";

openSession();
addEventListener("hashchange", () => location.hash.includes("sign-in=") && location.reload());
render(<App />, document.getElementById("app")!);
