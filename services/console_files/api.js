// Requests to the services, the API key prompt, and display of a request as a curl command.

import { field, fill, h } from "./dom.js";

const STORAGE_KEY = "shelfwise-key";
let keyPrompt; // shared by concurrent requests that get a 401

export const get = (path, query) =>
  call("GET", query ? `${path}?${new URLSearchParams(query)}` : path);
export const post = (path, body) => call("POST", path, body);

function send(method, url, body) {
  const key = sessionStorage.getItem(STORAGE_KEY);
  const headers = {
    ...(key && { Authorization: `Bearer ${key}` }),
    ...(body && { "Content-Type": "application/json" }),
  };
  return fetch(url, { method, headers, body }).catch(() => {
    throw new Error("The service does not answer. Is it still running?");
  });
}

/** Resolves to the JSON body, with a non-enumerable `request` property for `apiCall`. */
async function call(method, url, body) {
  const json = body && JSON.stringify(body);
  const response = await send(method, url, json);
  const data = await response.json().catch(() => ({}));
  if (response.status === 401) {
    await (keyPrompt ??= askForKey().finally(() => (keyPrompt = null)));
    return call(method, url, body);
  }
  if (response.status === 404 && url === "/v1/console/status") {
    throw new Error("This is the ratings service. The console is on the recommendations service.");
  }
  if (!response.ok)
    throw new Error(data.error?.message ?? `The service answered ${response.status}.`);
  return Object.defineProperty(data, "request", { value: { method, url, json } });
}

function askForKey() {
  const input = h("input", {
    type: "password",
    required: true,
    pattern: "[ -~]+",
    autocomplete: "off",
  });
  const form = h(
    "form.stack.tight",
    { method: "dialog" },
    h("h2", "This service needs a key"),
    sessionStorage.getItem(STORAGE_KEY)
      ? h("p.state.error", { role: "alert" }, "That key was not accepted.")
      : h("p.muted", "It is the service's SHELFWISE_API_KEY. Only this tab keeps it."),
    field("Key", input),
    h("button.primary", "Continue"),
  );
  const dialog = document.body.appendChild(h("dialog.card", form));
  dialog.showModal();
  return new Promise((resolve, reject) => {
    form.onsubmit = () => resolve(sessionStorage.setItem(STORAGE_KEY, input.value.trim()));
    dialog.onclose = () => {
      dialog.remove();
      reject(new Error("The console cannot be used without the service's key."));
    };
  });
}

/** A collapsed panel with the request as a curl command, and the response's JSON. */
export function apiCall(data) {
  const { method, url, json } = data.request;
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const curl = [
    `curl ${quoted(location.origin + url)}`,
    sessionStorage.getItem(STORAGE_KEY) && '-H "Authorization: Bearer $SHELFWISE_API_KEY"',
    json && `-H 'Content-Type: application/json' \\\n  -d ${quoted(json)}`,
  ];
  const output = h("pre", { tabindex: 0 });
  return h(
    "details.call",
    { ontoggle: () => fill(output, shortened(data)) },
    h("summary", "API call: ", h("code", `${method} ${url.split("?")[0]}`)),
    h("pre", curl.filter(Boolean).join(" \\\n  ")),
    output,
  );
}

/** Indented JSON, with each array truncated to 20 items. */
function shortened(data) {
  const truncate = (_, value) =>
    Array.isArray(value) && value.length > 20
      ? [...value.slice(0, 20), `… ${value.length - 20} more`]
      : value;
  return JSON.stringify(data, truncate, 2);
}
