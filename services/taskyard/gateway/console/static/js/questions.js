// What a call must ask first, whichever page offers it. The facts are read at the click, since a page may
// not show them all.
import { rpc } from "./rpc.js";

async function beforeRerun({ issue: issueId, taskId }) {
  const [{ issue }, { tasks }] = await Promise.all([
    rpc("IssueService/GetIssue", { issue: issueId }),
    rpc("TaskService/ListTasks", { issue: issueId, pageSize: 200 }),
  ]);
  const place = tasks.findIndex(({ id }) => id === taskId); // The newest task comes first.
  const later = !taskId ? [] : place < 0 ? tasks : tasks.slice(0, place);
  return [
    issue.status === "ISSUE_STATUS_COMPLETED" && `Issue #${issue.number} is completed, and this reopens it.`,
    later.some(({ status }) => status === "TASK_STATUS_COMPLETED") &&
      "This is not the latest task: the work that was built on it is set aside.",
  ].filter(Boolean);
}

/** What names a record, and would miss it. */
async function beforeDeletion(request, method) {
  const { usedBy = [] } = await rpc(method.replace("/Delete", "/Get"), request);
  return usedBy.length ? [`It is used by: ${usedBy.join(", ")}.`] : [];
}

const WARNINGS = {
  "IssueService/RerunIssue": beforeRerun,
  "AgentService/DeleteAgent": beforeDeletion,
  "RepositoryService/DeleteRepository": beforeDeletion,
  "SkillService/DeleteSkill": beforeDeletion,
  "WorkflowService/DeleteWorkflow": beforeDeletion,
};

/** Whether the user wants to go on. `question` is the button's own, if it has one. */
export async function agrees(method, request, question) {
  const warnings = (await WARNINGS[method]?.(request, method)) ?? [];
  return !(question || warnings.length) || confirm([...warnings, question || "Go ahead?"].join(" "));
}
