// Submits a task and prints its log until it ends: node client.js AGENT PROMPT
import { randomUUID } from "node:crypto";
import { promisify } from "node:util";
import { connect, metadata, persist } from "./api.js";

const [agent, prompt] = process.argv.slice(2);
const tasks = connect("TaskService");
const logs = connect("LogService");
const call = (method, request) => persist(() => promisify(tasks[method]).call(tasks, request, metadata));

// With one request ID for all tries, the task is made once.
const { task: { id } } = await call("SubmitTask", { agent, prompt, requestId: randomUUID() });

let cursor = "";
await persist(async () => {
  for await (const { entries } of logs.WatchTaskLog({ task: id, cursor }, metadata)) {
    for (const entry of entries) {
      process.stdout.write(entry.partial ? entry.text : `${entry.text}\n`);
      cursor = entry.cursor;
    }
  }
});

const { task } = await call("GetTask", { task: id });
console.log(`${task.status}: ${task.output || task.failureMessage}`);
process.exitCode = task.status === "TASK_STATUS_COMPLETED" ? 0 : 1;
