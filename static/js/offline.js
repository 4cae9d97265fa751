// Sends a form in the background, so that it stays on screen and is retried if the network fails.
// The server acts once on identical requests: see diagnosis_site/accounts/submissions.py.
// The answers stay in the page's memory and are never written to browser storage.

const REQUEST_TIMEOUT_MS = 15_000;
const RETRY_DELAYS_MS = [1000, 2000, 4000, 8000, 15_000];
// The delay after the last edit, so that a retry does not send a half-typed value.
const EDIT_DELAY_MS = 5000;

const status = document.querySelector("[data-submission-status]");
const form = status.closest("form");

let submitter = null;
let isQueued = false; // whether the form is to be sent
let isInFlight = false;
let isDirty = false;
let isNativeSubmission = false;
let unconfirmedRequest = null; // a request that may have been saved, and has had no response
let failureCount = 0;
let lastEditTime = -Infinity;
let retryTimer;

/** Show the template named `state`, or nothing if there is none. */
function showState(state) {
  if (status.dataset.state === state) return;
  status.dataset.state = state;
  const template = form.querySelector(`template[data-submission-state="${state}"]`);
  status.replaceChildren(template?.content.cloneNode(true) ?? "");
  if (template) status.scrollIntoView({ block: "nearest" });
}

function setHiddenField(name, value) {
  const input = form.elements[name] ?? form.appendChild(Object.assign(document.createElement("input"), { type: "hidden", name }));
  input.value = value;
}

function buildRequest() {
  const body = new FormData(form, submitter);
  const url = submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? location.href;
  // The patient lookup adds this input, possibly during a request. That is not an edit by the user.
  const entries = [...body].filter(([name]) => name !== "recorded-diagnoses");
  return { url, body, fingerprint: JSON.stringify([url, ...entries]) };
}

/** Post `request` with the `Form-Command` header `command`. Return null if it is to be retried. */
async function postRequest({ url, body }, command) {
  const controller = new AbortController();
  const timer = setTimeout(() => controller.abort(), REQUEST_TIMEOUT_MS);
  try {
    const options = { method: "POST", body, headers: { "Form-Command": command }, redirect: "manual", signal: controller.signal };
    const { status: statusCode, headers } = await fetch(url, options);
    // A response without the header is from a proxy or a captive portal, or reports an outage.
    const isRefused = statusCode >= 400 && statusCode < 500 && ![408, 429].includes(statusCode);
    const outcome = headers.get("Form-Outcome") ?? (isRefused ? "page" : null);
    return outcome && { outcome, isConflict: statusCode === 409, location: headers.get("Form-Location") };
  } catch {
    return null;
  } finally {
    clearTimeout(timer);
  }
}

function scheduleAttempt(delayMs) {
  clearTimeout(retryTimer);
  if (isQueued && !isInFlight) retryTimer = setTimeout(runAttempt, Math.max(delayMs, lastEditTime + EDIT_DELAY_MS - performance.now()));
}

function stopSending(state) {
  isQueued = false;
  clearTimeout(retryTimer);
  showState(state);
}

/** Send the form as it is on screen. If it differs from an unconfirmed request, cancel that first. */
async function runAttempt() {
  if (!form.contains(submitter)) submitter = null;
  const currentRequest = buildRequest();
  const isCancellation = unconfirmedRequest !== null && unconfirmedRequest.fingerprint !== currentRequest.fingerprint;
  const request = (unconfirmedRequest ??= currentRequest);
  // Enter after a record number submits a blank form. A retry would send it half filled in.
  const isBlank = form.matches("[data-blank]");
  isInFlight = true;
  const response = await postRequest(request, isCancellation ? "cancel" : "submit");
  isInFlight = false;
  if (!response && !(isBlank && request === currentRequest)) return handleFailure();
  unconfirmedRequest = null;
  if (!response) return stopSending("stopped");
  failureCount = 0;
  if (request.fingerprint !== buildRequest().fingerprint || isCancellation) handleOutdatedResponse(response);
  else if (isQueued || response.outcome === "saved") openResponse(response);
}

function handleFailure() {
  if (isQueued) showState("waiting");
  scheduleAttempt(RETRY_DELAYS_MS[Math.min(failureCount++, RETRY_DELAYS_MS.length - 1)]);
}

/** Handle the response to a request that the user has since edited. */
function handleOutdatedResponse({ outcome, isConflict, location }) {
  if (outcome === "page") return stopSending(isConflict ? "unconfirmed" : "stopped");
  if (outcome === "saved") setHiddenField("amends", location);
  // A new value makes the next request distinct, even if the user restores the earlier answers.
  setHiddenField("attempt", Number(form.elements.attempt?.value ?? 0) + 1);
  scheduleAttempt(0);
}

function openResponse({ outcome, location: path }) {
  isDirty = false;
  stopSending(outcome === "saved" ? "saved" : "sending");
  if (path) return location.assign(path);
  // A page, such as the form with its errors, is requested again as an ordinary submission.
  isNativeSubmission = true;
  form.requestSubmit(submitter);
  isNativeSubmission = false;
}

form.addEventListener("submit", (event) => {
  if (isNativeSubmission || event.defaultPrevented) return;
  event.preventDefault();
  submitter = event.submitter;
  isQueued = isDirty = true;
  lastEditTime = -Infinity;
  if (status.dataset.state !== "waiting") showState("sending");
  clearTimeout(retryTimer);
  if (!isInFlight) runAttempt();
});
form.addEventListener("input", () => {
  isDirty = true;
  lastEditTime = performance.now();
  scheduleAttempt(0);
});
status.addEventListener("click", ({ target }) => {
  if (target.matches("[data-stop-sending]")) stopSending("stopped");
});
window.addEventListener("online", () => scheduleAttempt(0));
window.addEventListener("beforeunload", (event) => {
  if (isDirty) event.preventDefault();
});
// A form restored by the Back button may be reused for another patient.
window.addEventListener("pageshow", ({ persisted }) => {
  if (!persisted || isDirty) return;
  form.elements.amends?.remove();
  showState("idle");
});

// After a session expires, any request redirects to the login page, which would discard
// `unconfirmedRequest` and allow a duplicate. So previews and look-ups fail while it is retried.
form.addEventListener("htmx:beforeRequest", (event) => {
  if (status.dataset.state !== "waiting") return;
  event.preventDefault();
  htmx.trigger(event.target, "htmx:sendError", event.detail);
});
// The server holds the answers of a request that it redirects to the login page.
form.addEventListener("htmx:beforeOnLoad", (event) => {
  if (!event.detail.xhr.getResponseHeader("HX-Redirect")) return;
  if (unconfirmedRequest) event.preventDefault();
  else isDirty = false;
});
