// Calls to the HTTP API. Paths are relative, so that a proxy may serve the page under any prefix.
const TIMEOUT = 60_000;
const GATEWAY_ERRORS = [502, 503, 504];
export const NO_ANSWER = "The server does not answer. Is `dd-crawler serve` running?";

export class Refusal extends Error {
  // `status` is 0 if no answer came.
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  get isOutage() {
    return this.status === 0 || GATEWAY_ERRORS.includes(this.status);
  }
}

export const token = {
  get: () => sessionStorage.getItem("token"),
  // A header cannot hold other characters, and no token has them.
  set: (text) => sessionStorage.setItem("token", text.trim().replace(/[^ -~]/g, "?")),
};

// A GET, or a POST if there is a body. It gives the response, or throws a Refusal.
export async function call(path, { query = {}, body, timeout = TIMEOUT } = {}) {
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: token.get() ? { Authorization: `Bearer ${token.get()}` } : {},
    signal: AbortSignal.timeout(timeout),
  }).catch(() => {
    throw new Refusal(0, NO_ANSWER);
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new Refusal(response.status, error ?? proxyError(response.status));
}

function proxyError(status) {
  if (GATEWAY_ERRORS.includes(status)) return NO_ANSWER;
  if (status === 413) return "That is more than the proxy accepts: send it in parts.";
  return `The proxy in front of the server answered with status ${status}.`;
}
