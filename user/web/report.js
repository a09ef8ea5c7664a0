// The HTML report's script.

import { mainElement } from "./dom.js";
import { reportView } from "./report_view.js";

const data = /** @type {Element} */ (document.getElementById("data"));
const source = location.protocol.startsWith("http")
  ? `<!doctype html>\n${document.documentElement.outerHTML}` : null;

mainElement().append(...reportView(JSON.parse(String(data.textContent)), source));
