// Calls the gateway. The cookie says who is calling.

/** Throws an Error whose message is a sentence for the user. */
export async function post(address, body, type = "application/json") {
  const response = await fetch(address, { method: "POST", headers: { "content-type": type }, body }).catch(() => {
    throw new Error("Cannot reach Taskyard; try again in a moment.");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.message ?? `The server answered ${response.status}; try again.`);
}

/** `method` reads like "IssueService/GetIssue". */
export async function rpc(method, request) {
  return (await post(`/taskyard.v1.${method}`, JSON.stringify(request))).json();
}
