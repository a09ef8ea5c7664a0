// The reports that the live page has asked for. The browser keeps them, since the daemon does not.

const MAX_REPORTS = 10;
const STORE = "reports";

/** @typedef {{key: string, label: string, source: string}} KeptReport */

/**
 * All that there is, where the browser has no storage to give.
 * @type {Map<string, KeptReport>}
 */
const known = new Map();

/**
 * Resolves to null if the browser refuses.
 * @template T
 * @param {IDBTransactionMode} mode
 * @param {(store: IDBObjectStore) => IDBRequest<T>} action
 * @returns {Promise<T | null>}
 */
function inStore(mode, action) {
  return new Promise((resolve, reject) => {
    const opening = indexedDB.open("waitwho");

    opening.onupgradeneeded = () => opening.result.createObjectStore(STORE, { keyPath: "key" });
    opening.onerror = reject;
    opening.onsuccess = () => {
      const transaction = opening.result.transaction(STORE, mode);
      const request = action(transaction.objectStore(STORE));

      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = reject;
      opening.result.close();
    };
  }).catch(() => null);
}

export async function loadReports() {
  for (const report of await inStore("readonly", store => store.getAll()) || []) {
    known.set(report.key, report);
  }
}

/** The newest first. */
export function keptReports() {
  return [...known.values()].sort((a, b) => Number(b.key) - Number(a.key));
}

/** @param {string} key */
export async function forgetReport(key) {
  await inStore("readwrite", store => store.delete(key));
  known.delete(key);
}

/**
 * Resolves to whether it will outlast the page.
 * @param {KeptReport} report its key is the time, in milliseconds
 */
export async function keepReport(report) {
  known.set(report.key, report);
  await Promise.all(keptReports().slice(MAX_REPORTS).map(({ key }) => forgetReport(key)));
  return await inStore("readwrite", store => store.put(report)) !== null;
}
