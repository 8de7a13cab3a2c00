// Calls to the services, the key that they may need, and showing a call as a curl line.

import { field, fill, h } from "./dom.js";

const KEY = "shelfwise-key";
let asking;

export const get = (path, query) =>
  call("GET", query ? `${path}?${new URLSearchParams(query)}` : path);
export const post = (path, body) => call("POST", path, body);

export function send(method, url, body, key = sessionStorage.getItem(KEY)) {
  const headers = {
    ...(key && { Authorization: `Bearer ${key}` }),
    ...(body && { "Content-Type": "application/json" }),
  };
  return fetch(url, { method, headers, body }).catch(() => {
    throw new Error("The service does not answer. Is it still running?");
  });
}

/** Resolves to the answer, which remembers its request for `behind`. */
async function call(method, url, body) {
  const json = body && JSON.stringify(body);
  const response = await send(method, url, json);
  const answer = await response.json().catch(() => ({}));
  if (response.status === 401) {
    await (asking ??= askForKey().finally(() => (asking = null)));
    return call(method, url, body);
  }
  if (response.status === 404 && url === "/v1/console/status") {
    throw new Error("The console needs both services. Run shelfwise serve without --service.");
  }
  if (!response.ok)
    throw new Error(answer.error?.message ?? `The service answered ${response.status}.`);
  return Object.defineProperty(answer, "request", { value: { method, url, json } });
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
    sessionStorage.getItem(KEY)
      ? h("p.state.error", { role: "alert" }, "That key was not accepted.")
      : h("p.muted", "It is the service's SHELFWISE_API_KEY. Only this tab keeps it."),
    field("Key", input),
    h("button.primary", "Continue"),
  );
  const dialog = document.body.appendChild(h("dialog.card", form));
  dialog.showModal();
  return new Promise((resolve, reject) => {
    form.addEventListener("submit", () => resolve(sessionStorage.setItem(KEY, input.value.trim())));
    dialog.addEventListener("close", () => {
      dialog.remove();
      reject(new Error("The console cannot be used without the service's key."));
    });
  });
}

/** The call that gave an answer, ready to paste into a shell, and the answer's JSON. */
export function behind(answer) {
  const { method, url, json } = answer.request;
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const curl = [
    `curl ${quoted(location.origin + url)}`,
    sessionStorage.getItem(KEY) && '-H "Authorization: Bearer $SHELFWISE_API_KEY"',
    json && `-H 'Content-Type: application/json' \\\n  -d ${quoted(json)}`,
  ];
  const output = h("pre", { tabindex: 0 });
  return h(
    "details.call",
    { ontoggle: () => fill(output, shortened(answer)) },
    h("summary", "API call: ", h("code", `${method} ${url.split("?")[0]}`)),
    h("pre", curl.filter(Boolean).join(" \\\n  ")),
    output,
  );
}

export function shortened(answer) {
  const brief = (_, value) =>
    Array.isArray(value) && value.length > 20
      ? [...value.slice(0, 20), `… ${value.length - 20} more`]
      : value;
  return JSON.stringify(answer, brief, 2);
}
