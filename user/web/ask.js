// Asks the daemon. Addresses are relative, so that they work behind any forwarding.

const TIMEOUT_SECONDS = 10;

/**
 * Resolves to the answer's text, or fails with a sentence that a person can act on.
 * @param {string} address
 * @param {number} seconds that the answer is meant to take
 * @param {AbortController} request with which the caller may give up
 */
export async function ask(address, seconds = 0, request = new AbortController()) {
  const timer = setTimeout(() => request.abort(), 1000 * (seconds + TIMEOUT_SECONDS));
  let response, text;

  try {
    response = await fetch(address, { signal: request.signal });
    text = await response.text();
  } catch {
    throw new Error("The daemon does not answer. Check that it runs, and any port-forward too.");
  } finally {
    clearTimeout(timer);
  }
  if (response.ok) return text;
  // Anything but plain text is a proxy's page.
  throw new Error(String(response.headers.get("Content-Type")).startsWith("text/plain")
    ? `The daemon says: ${text.trim().replace(/\.?\n/g, ". ")}`
    : `The daemon does not answer: the request ended with status ${response.status}.`);
}

/** @param {unknown} error */
export function reasonOf(error) {
  return error instanceof SyntaxError ? "The answer is not the daemon's."
    : /** @type {Error} */ (error).message;
}
