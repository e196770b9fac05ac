// Calls the gateway. The cookie says who is calling, and a header says in which workspace.
import { workspace } from "./workspace.js";

const headers = () => (workspace() ? { "taskyard-workspace": workspace() } : {});

/** Fetches a page, or a part of one, from this tab's workspace. */
export const get = (address, options) => fetch(address, { ...options, headers: { ...options?.headers, ...headers() } });

/** Throws an Error whose message is a sentence for the user, and whose `reason` is the API's. */
export async function post(address, body, type = "application/json") {
  const request = { method: "POST", headers: { ...headers(), "content-type": type }, body };
  const response = await fetch(address, request).catch(() => {
    throw new Error("Cannot reach Taskyard; try again in a moment.");
  });
  if (response.ok) return response;
  const { message, reason } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(message ?? `The server answered ${response.status}; try again.`), { reason });
}

/** `method` reads like "IssueService/GetIssue". */
export async function rpc(method, request) {
  return (await post(`/taskyard.v1.${method}`, JSON.stringify(request))).json();
}

const requestIds = new Map();

/** Makes a call that changes something. Repeated after a failure, it keeps its request ID, and so acts once. */
export async function change(method, request) {
  const key = method + JSON.stringify(request);
  if (!requestIds.has(key)) requestIds.set(key, crypto.getRandomValues(new BigUint64Array(2)).join("-"));
  const answer = await rpc(method, { ...request, requestId: requestIds.get(key) });
  requestIds.delete(key);
  return answer;
}
