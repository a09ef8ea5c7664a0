// The timeline's data: its rows, and what each says of a moment.

import { bisectLeft } from "d3-array";

import { KINDS } from "./kinds.js";
import { duration, list, percent, sum } from "./words.js";

const MAX_LOCK_ROWS = 4, MAX_NAMES = 3;
/** Of the run: a thread that worked for less is idle, and one that held for more goes first. */
const MIN_WORK = 0.001, MIN_HOLDING = 0.05;

/**
 * @typedef {object} Interval
 * @property {string} kind
 * @property {NamedLock | undefined} lock
 * @property {number} start
 * @property {number} end
 * @property {number} density the part of it that was waiting or holding
 * @property {boolean} isMerged
 * @property {string} thread its name, with its tid if others share that
 *
 * @typedef {object} Row
 * @property {string} label
 * @property {boolean} isLock then it has the holds of all threads, and no waits
 * @property {boolean} isIdle
 * @property {number} start
 * @property {number} end
 * @property {Interval[]} waits
 * @property {Interval[]} holds
 */

/**
 * @param {PackedTimeline} timeline
 * @param {number[]} numbers
 * @param {string} thread
 */
function unpack({ kinds, locks }, numbers, thread) {
  /** @type {Interval[]} */
  const intervals = [];

  for (let at = 0, start = 0; at < numbers.length; at += 5) {
    const [kind, lock, gap, length, merged] = numbers.slice(at, at + 5);

    start += gap;
    intervals.push({ kind: kinds[kind], lock: locks[lock - 1], start, end: start + length,
      density: merged ? Math.min(merged / length, 1) : 1, isMerged: merged > 0, thread });
  }
  return intervals;
}

/**
 * Merged waits can only lie between the exact ones, so their density becomes a part of those gaps.
 * @param {Interval[]} waits
 */
function fitIntoGaps(waits) {
  const exact = waits.filter(wait => !wait.isMerged).sort((a, b) => a.start - b.start);
  const starts = exact.map(wait => wait.start), totals = [0];
  /** @type {(time: number) => number} */
  const exactBefore = time => {
    const count = bisectLeft(starts, time);

    return totals[count] - (count && Math.max(exact[count - 1].end - time, 0));
  };

  exact.forEach((wait, index) => totals.push(totals[index] + wait.end - wait.start));
  for (const wait of waits.filter(({ isMerged }) => isMerged)) {
    const length = wait.end - wait.start;
    const gaps = length - (exactBefore(wait.end) - exactBefore(wait.start));

    wait.density = Math.min(wait.density * length / Math.max(gaps, 1), 1);
  }
  return waits;
}

/**
 * A pool's holders are only seen at moments, but a thread returns nothing while it is blocked.
 * @param {Interval[]} holds
 * @param {Interval[]} waits
 */
function widenPoolHolds(holds, waits) {
  for (const hold of holds.filter(({ kind, isMerged }) => kind === "pool" && !isMerged)) {
    const [wait] = at(waits, (hold.start + hold.end) / 2);

    if (!wait || wait.isMerged) continue;
    hold.start = Math.min(hold.start, wait.start);
    hold.end = Math.max(hold.end, wait.end);
  }
  return holds;
}

/**
 * The costliest locks, then the threads: those that held a lock for long, then the rest.
 * @param {PackedTimeline} timeline
 * @returns {{rows: Row[], holdsOf: Map<NamedLock | undefined, Interval[]>}}
 */
export function rowsOf(timeline) {
  const { tracks, locks, length } = timeline;
  const hasSeveral = tracks.some(track => track.pid !== tracks[0].pid);
  /** @type {Map<NamedLock | undefined, Interval[]>} */
  const holdsOf = new Map(locks.map(lock => [lock, []]));
  /** @type {Map<string, number>} */
  const namesakes = new Map();

  tracks.forEach(({ name }) => namesakes.set(name, (namesakes.get(name) || 0) + 1));

  const threads = tracks.map(({ pid, tid, name, start, end, workSeconds, ...packed }) => {
    const thread = namesakes.get(name) === 1 || !tid ? name : `${name} (${tid})`;
    const waits = fitIntoGaps(unpack(timeline, packed.waits, thread));
    const holds = widenPoolHolds(unpack(timeline, packed.holds, thread), waits);
    const held = sum(holds.map(hold => hold.density * (hold.end - hold.start)));

    holds.forEach(hold => (holdsOf.get(hold.lock) || []).push(hold));
    return {
      label: `${name}${tid ? ` (${tid})` : ""}${hasSeveral ? `, pid ${pid}` : ""}`,
      isLock: false, isIdle: !holds.length && workSeconds * 1e6 < MIN_WORK * length,
      start, end, waits, holds,
      rank: held >= MIN_HOLDING * length ? held : 0,
    };
  });
  const lockRows = [...locks].sort((a, b) => b.seconds - a.seconds)
    .map(lock => ({ label: `Holder${lock.isPool ? "s" : ""} of ${lock.name}` +
      (hasSeveral ? `, pid ${lock.pid}` : ""),
    isLock: true, isIdle: false, start: 0, end: length, waits: [], holds: holdsOf.get(lock) || [] }))
    .filter(row => row.holds.length).slice(0, MAX_LOCK_ROWS);

  return { rows: [...lockRows, ...threads.sort((a, b) => b.rank - a.rank)], holdsOf };
}

/**
 * Those at `time`, the surest first.
 * @param {Interval[]} intervals
 * @param {number} time
 */
function at(intervals, time) {
  return intervals.filter(({ start, end }) => start <= time && time < end)
    .sort((a, b) => Number(a.isMerged) - Number(b.isMerged) || b.density - a.density);
}

/** @param {Interval} wait */
function waitingFor({ kind, lock }) {
  return kind === "lock" && lock ? `waiting for ${lock.name}` : KINDS[kind].label;
}

/**
 * A pool has many holders at once, and a lock only the surest.
 * @param {Interval[]} holds
 */
function holderNames(holds) {
  const shown = holds[0].kind === "pool" ? holds : holds.slice(0, 1);

  return list([...new Set(shown.map(({ thread }) => `"${thread}"`))], MAX_NAMES);
}

/**
 * A thread that keeps what others wait for is not idle, whatever it sleeps in.
 * @param {Row} row
 * @param {Interval} wait
 * @param {Interval | undefined} hold
 */
function describeWait(row, wait, hold) {
  const pooled = row.holds.find(({ kind }) => kind === "pool");

  if (wait.kind !== "idle" || !(hold || pooled)) return waitingFor(wait);
  return hold ? "asleep" : "asleep, perhaps with a connection";
}

/**
 * @param {Row} row
 * @param {number} time
 * @param {Map<NamedLock | undefined, Interval[]>} holdsOf
 */
export function describeMoment(row, time, holdsOf) {
  const waits = at(row.waits, time), [wait] = waits, holds = at(row.holds, time);

  if (row.isLock) {
    if (holds.length) return `${holds[0].isMerged ? "mostly " : ""}${holderNames(holds)}`;
    return row.holds[0].kind === "pool" ? "not known: a pool's holders are only seen now and then"
      : "nobody was seen holding it up";
  }
  if (time < row.start) return "not started, or not yet watched";
  if (time > row.end) return "it has exited";

  // The ends of a hold are estimates, and may reach into its own thread's wait for that lock.
  const holders = at((wait && holdsOf.get(wait.lock)) || [], time).filter(one => !holds.includes(one));
  const hold = holds.find(one => !wait || one.lock !== wait.lock || !one.lock || one.kind === "pool");
  const doing = !wait ? "running"
    : wait.isMerged
      ? "in short spells, " +
        waits.map(one => `${percent(one.density)} ${describeWait(row, one, hold)}`).join(", ")
      : `${describeWait(row, wait, hold)}, for ${duration((wait.end - wait.start) / 1e6)}`;

  return doing + (holders.length ? `, held by ${holderNames(holders)}` : "") +
    (hold ? `; it holds ${hold.kind === "pool" ? "a connection of " : ""}` +
      (hold.lock ? hold.lock.name : "a lock") : "");
}
