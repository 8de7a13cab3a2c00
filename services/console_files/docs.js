// The API reference, drawn from /openapi.json, with a form that tries each route.

import { get, send, shortened } from "./api.js";
import { field, fill, h, heading, region, table } from "./dom.js";

const jsonOf = (message) => message?.content["application/json"].schema;
const prose = (text = "") =>
  text.split("`").map((part, place) => (place % 2 ? h("code", part) : part));
let schemas;

/** The alternatives of a schema other than null, with references followed. */
function choices(schema) {
  if (schema.$ref) return choices(schemas[schema.$ref.split("/").pop()]);
  return (
    (schema.anyOf ?? schema.oneOf)?.flatMap(choices) ?? (schema.type === "null" ? [] : [schema])
  );
}

function typeName(schema) {
  const name = (choice) =>
    choice.enum?.join(" | ") ??
    (choice.items ? `list of ${typeName(choice.items)}` : (choice.type ?? "any"));
  return [...new Set(choices(schema).map(name))].join(" or ");
}

/** Every field, nested ones under their path. */
function fields(schema, prefix = "") {
  return choices(schema).flatMap((choice) => {
    if (choice.items) return fields(choice.items, prefix.replace(/\.$/, "[]."));
    return Object.entries(choice.properties ?? {}).flatMap(([name, property]) => [
      describe(prefix + name, property, choice.required?.includes(name)),
      ...fields(property, `${prefix}${name}.`),
    ]);
  });
}

function describe(name, schema, required) {
  const fallback = schema.default != null && `${JSON.stringify(schema.default)} by default`;
  return {
    Field: h("code", name),
    Type: h("span", typeName(schema), h("small", !required && `, ${fallback || "optional"}`)),
    Meaning: h("span", prose(schema.description)),
  };
}

/** The smallest value of a schema's shape, for the reader to fill in. */
function skeleton(schema) {
  const [choice = {}] = choices(schema);
  if (choice.examples) return choice.examples[0];
  if (choice.items) return [skeleton(choice.items)];
  if (!choice.properties) return { integer: 1, number: 1, boolean: false }[choice.type] ?? "";
  const names = choice.required ?? Object.keys(choice.properties).slice(0, 1);
  return Object.fromEntries(names.map((name) => [name, skeleton(choice.properties[name])]));
}

function trial(method, path, { parameters = [], requestBody }) {
  const inputs = parameters.map(({ name, required }) => h("input", { name, required }));
  const body =
    requestBody &&
    h("textarea", { rows: 7 }, JSON.stringify(skeleton(jsonOf(requestBody)), null, 2));
  const key = h("input", { type: "password", pattern: "[ -~]+", autocomplete: "off" });
  const result = region();

  async function ask() {
    const query = new URLSearchParams(
      inputs.filter((input) => input.value).map(({ name, value }) => [name, value]),
    );
    const url = path.replace(/\{(\w+)\}/, (_, name) => {
      const value = query.get(name);
      query.delete(name);
      return encodeURIComponent(value);
    });
    const response = await send(method, `${url}?${query}`, body?.value, key.value || undefined);
    return h("pre", `${response.status}\n${shortened(await response.json())}`);
  }

  return h(
    "form.stack.tight",
    { onsubmit: (event) => (event.preventDefault(), result.load(ask)) },
    body && field("Body", body),
    h(
      "div.row",
      inputs.map((input) => field(input.name, input)),
      field("Key, if one is needed", key),
    ),
    h("div", h("button.primary", "Send")),
    result,
  );
}

function route(method, path, operation) {
  const { 200: answer, ...errors } = operation.responses;
  const request =
    operation.parameters?.map((p) => describe(p.name, p.schema, p.required)) ??
    fields(jsonOf(operation.requestBody));
  return h(
    "details.card.route",
    h(
      "summary",
      h("span.chip.good", method),
      h("code", path),
      h("span.muted", prose(operation.summary)),
    ),
    h(
      "div.stack",
      operation.description && h("p", prose(operation.description)),
      request.length > 0 && h("div", h("h2", "Request"), table(request)),
      h("div", h("h2", "Answer"), table(fields(jsonOf(answer)))),
      h(
        "details",
        h("summary", "Errors"),
        table(Object.entries(errors).map(([Status, e]) => ({ Status, Meaning: e.description }))),
      ),
      h("h2", "Try it"),
      trial(method, path, operation),
    ),
  );
}

async function reference() {
  const { paths, components } = await get("/openapi.json");
  schemas = components.schemas;
  const routes = (wanted) =>
    Object.entries(paths)
      .filter(([path]) => path.startsWith("/v1/console/") === wanted)
      .flatMap(([path, methods]) =>
        Object.entries(methods).map(([name, operation]) =>
          route(name.toUpperCase(), path, operation),
        ),
      );
  return [
    heading(
      "API",
      'JSON in and out. Every answer names its release, and every error is {"error": {"code", "message"}}.',
    ),
    routes(false),
    routes(true).length > 0 && [
      h("h2", "For the console"),
      h("p.muted", "These may change between versions."),
      routes(true),
    ],
  ];
}

fill(document.querySelector("main"), region(reference));
