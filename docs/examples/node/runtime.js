// A minimal runtime, whose one tool, `shout`, answers with the prompt in capitals: node runtime.js
//
// The tool is done at once, so nothing is ever left to cancel or freeze. A runtime whose tools take time
// must do both, and should keep its ID and its unacknowledged reports on disk.
import { randomUUID } from "node:crypto";
import { connect, metadata, persist } from "./api.js";

const scheduler = connect("RuntimeStreamService");
const hello = {
  runtimeId: randomUUID(),
  name: "node-example",
  providers: [{ name: "shout", state: "PROVIDER_STATE_READY" }],
  slots: 1,
};

// An attempt is held, with its reports, until the last of them is acknowledged.
const held = new Map();
const key = ({ taskId, number }) => `${taskId}.${number}`;

function run({ attempt, prompt }) {
  const news = [
    { started: {} },
    { log: { entries: [{ kind: "LOG_KIND_TEXT", text: "Taking a deep breath." }] } },
    { finished: { outcome: "OUTCOME_COMPLETED", output: prompt.toUpperCase() } },
  ];
  return { attempt, reports: news.map((item, index) => ({ attempt, sequence: index + 1, ...item })) };
}

await persist(async () => {
  const stream = scheduler.Attach(metadata);
  const report = ({ reports }) => stream.write({ reports: { reports } });
  let sequence = 0;
  let timer;
  const beat = () => {
    const attempts = [...held.values()].map(({ attempt }) => ({ attempt }));
    stream.write({ heartbeat: { sequence: ++sequence, held: attempts } });
  };

  stream.write({ hello });
  try {
    for await (const { welcome, assignments, reportAcks } of stream) {
      if (welcome) {
        const { seconds, nanos } = welcome.heartbeatInterval;
        timer = setInterval(beat, seconds * 1e3 + nanos / 1e6);
        beat();
        held.forEach(report);
        console.log(`connected as ${hello.name}`);
      }
      for (const assignment of assignments?.assignments ?? []) {
        if (held.has(key(assignment.attempt))) continue;
        const work = run(assignment);
        held.set(key(work.attempt), work);
        report(work);
      }
      for (const ack of reportAcks?.acks ?? []) {
        if (ack.sequence === held.get(key(ack.attempt))?.reports.length) held.delete(key(ack.attempt));
      }
    }
  } finally {
    clearInterval(timer);
  }
});
