// Prints what Grafana's own library makes of a dashboard's panels. Usage: grafana.js DASHBOARD
const { window } = new (require("jsdom").JSDOM)("", { url: "http://localhost" });
Object.assign(globalThis, { window, document: window.document });
globalThis.navigator ??= window.navigator;
const grafana = require("@grafana/data");

const theme = grafana.createTheme();
const units = new Set(
  grafana.getValueFormats().flatMap((group) => group.submenu.map((unit) => unit.value)),
);
const colourOf = (name) => theme.visualization.getColorByName(name);

// With no value, the query has found no series.
function showStat({ fieldConfig, options }, value) {
  const field = { name: "Value", type: "number", values: [value], config: fieldConfig.defaults };
  field.display = grafana.getDisplayProcessor({ field, theme });
  const [{ display }] = grafana.getFieldDisplayValues({
    data: value === undefined ? [] : [{ length: 1, fields: [field] }],
    reduceOptions: options.reduceOptions,
    replaceVariables: (text) => text,
    fieldConfig,
    theme,
  });
  return {
    text: grafana.formattedValueToString(display),
    colour: ["green", "orange", "red"].find((name) => colourOf(name) === display.color) ?? "plain",
  };
}

const { panels } = require(process.argv[2]);
const stats = panels.filter((panel) => panel.type === "stat");

console.log(
  JSON.stringify({
    unknown_units: panels
      .map((panel) => panel.fieldConfig?.defaults.unit)
      .filter((unit) => unit && !units.has(unit)),
    stats: Object.fromEntries(
      stats.map((panel) => [panel.title, [undefined, 0, 2].map((each) => showStat(panel, each))]),
    ),
  }),
);
