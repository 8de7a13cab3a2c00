// The console: one view at a time, chosen by the URL fragment.

import { get } from "./api.js";
import { fill, region } from "./dom.js";
import book from "./views/book.js";
import insights from "./views/insights.js";
import predict from "./views/predict.js";
import readNext from "./views/read-next.js";
import status from "./views/status.js";
import tagMap from "./views/tag-map.js";

const VIEWS = { "read-next": readNext, book, predict, "tag-map": tagMap, insights, status };
const main = document.querySelector("main");

function render() {
  const [path, query] = location.hash.slice(2).split("?");
  const name = Object.hasOwn(VIEWS, path) ? path : "read-next";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · Shelfwise`;
  }
  const page = region(async () => {
    const serviceStatus = await get("/v1/console/status");
    document.querySelector("#simulated").hidden = !serviceStatus.simulated;
    return VIEWS[name](serviceStatus, new URLSearchParams(query));
  });
  page.classList.remove("tight");
  page.ariaLive = "off";
  fill(main, page);
}

addEventListener("hashchange", () => {
  render();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
});
// Charts read the CSS colours once, so render again when the colour scheme changes.
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", render);
render();
