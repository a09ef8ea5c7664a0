// Numbers and a target's text, as a person should read them.

const UNSEEN = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/**
 * Spells out what would hide or reorder the text around it.
 * @param {string} text
 */
export function printable(text) {
  return text.replace(UNSEEN, letter => {
    const code = Number(letter.codePointAt(0)).toString(16);

    return code.length > 2 ? `\\u${code.padStart(4, "0")}` : `\\x${code.padStart(2, "0")}`;
  });
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 0.00095) return `${Math.round(seconds * 1e6)} µs`;
  if (seconds < 0.9995) return `${Math.round(seconds * 1e3)} ms`;
  if (seconds < 9.95) return `${seconds.toFixed(1)} s`;
  if (seconds < 600) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return `${(seconds / 3600).toFixed(1)} h`;
}

/** @param {number} count */
export function bytes(count) {
  const power = Math.min(Math.floor(Math.log2(Math.max(Math.abs(count), 1)) / 10), 4);
  const scaled = count / 1024 ** power;

  return `${scaled.toFixed(power && scaled < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} count */
export function amount(count) {
  return Math.round(count).toLocaleString("en");
}

/** @param {number} share */
export function percent(share) {
  return share > 0 && share < 0.01 ? "under 1%" : `${Math.round(100 * share)}%`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${amount(count)} ${noun}${count === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
}

/**
 * @param {string[]} items
 * @param {number} most
 */
export function list(items, most) {
  const shown = items.length > most ? [...items.slice(0, most), `${items.length - most} more`] : items;

  return [shown.slice(0, -1).join(", "), ...shown.slice(-1)].filter(Boolean).join(" and ");
}

/** @param {string} timestamp */
export function moment(timestamp) {
  return timestamp.replace("T", " ").replace("Z", " UTC");
}

/** @param {Located} where */
export function workloadName({ process, program, namespace, pod, container }) {
  const name = program && program !== process ? `${program} (${process})` : process;

  return pod ? `${name} in ${namespace}/${pod}, container ${container}` : name;
}

/** @param {number[]} numbers */
export function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}
